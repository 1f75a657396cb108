"""Route through the overlay the ops, readers and writers with which TensorFlow's C++ uses files."""

import functools
import importlib
import itertools
import os
import sys
from typing import Any, Callable, Dict, Iterator, List, Tuple

from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.writes.arguments import Redirect, argument, redirecting
from gradwatch.inside.intercept.writes.gfile import FileSystems
from gradwatch.inside.intercept.writes.libraries import for_sqlite, wrap_when_imported
from gradwatch.inside.intercept.writes.overlay import Overlay

# TensorFlow 1.15 to 2.1 can hold a second copy of a module, under the first name.
_PACKAGES = ("tensorflow_core", "tensorflow")
_REDIRECTED = "_set_aside"


def redirect_tensorflow(overlay: Overlay, patches: Patches) -> None:
    file_io = _modules("lib.io.file_io")[0]
    files = FileSystems(overlay, file_io)
    for bindings in _bindings("lib.io.file_io", "_pywrap_file_io", "pywrap_tensorflow"):
        for name, around in files.replacements():
            if hasattr(bindings, name):
                patches.wrap(bindings, name, around)
    _redirect_readers_and_writers(files, patches)
    _Ops(files, file_io).install(patches)


def _redirect_readers_and_writers(files: FileSystems, patches: Patches) -> None:
    read, write, output = files.for_reading, files.for_writing, files.for_output
    checkpoint = functools.partial(files.for_reading_by, ".index")
    saved_model = functools.partial(files.for_reading_by, "/saved_model.pb")

    def for_printing(stream: str) -> str:
        if not stream.startswith("file://"):
            return stream
        return "file://" + files.local.for_writing(stream[len("file://") :])

    # For each module: what it holds, and the position and name of the argument that is a path.
    # A release has only some of these.
    table: Dict[str, List[Tuple[str, int, str, Redirect]]] = {
        "python.pywrap_tensorflow": [
            ("PyRecordReader_New", 0, "", read),
            ("PyRecordWriter_New", 0, "", write),
            ("CheckpointReader.__init__", 1, "", checkpoint),
            ("EventsWriter.__init__", 1, "", output),
        ],
        "python.lib.io.tf_record": [
            ("_pywrap_record_io.RecordIterator", 0, "", read),
            ("_pywrap_record_io.RandomRecordReader", 0, "", read),
            ("_pywrap_record_io.RecordWriter.__init__", 1, "", write),
        ],
        "python.training.py_checkpoint_reader": [("CheckpointReader.__init__", 1, "", checkpoint)],
        "python.summary.writer.event_file_writer": [
            ("_pywrap_events_writer.EventsWriter", 0, "", output)
        ],
        "python.saved_model.pywrap_saved_model": [
            ("Save", 0, "", output),
            ("fingerprinting.CreateFingerprintDef", -1, "", saved_model),
            ("fingerprinting.ReadSavedModelFingerprint", 0, "export_dir", saved_model),
            ("fingerprinting.SingleprintFromFP", 0, "export_dir", saved_model),
            ("fingerprinting.SingleprintFromSM", 0, "export_dir", saved_model),
        ],
        "python.saved_model.save": [("pywrap_libexport.Save", 0, "", output)],
        "python.profiler.profiler_v2": [("_pywrap_profiler.ProfilerSession.start", 1, "", output)],
        "python.profiler.profiler_client": [
            ("_pywrap_profiler.trace", 1, "", output),
            ("_pywrap_profiler_plugin.trace", 1, "", output),
        ],
        "python.debug.lib.dumping_callback": [("_DumpingCallback.__init__", 1, "", output)],
        "python.ops.gen_logging_ops": [("print_v2", 1, "output_stream", for_printing)],
        "lite.python.interpreter": [("Interpreter.__init__", 1, "model_path", read)],
        "lite.python.lite": [("TFLiteSavedModelConverterV2.__init__", 1, "", saved_model)],
    }
    for package, (module, rows) in itertools.product(_PACKAGES, table.items()):
        for attribute, position, keyword, redirect in rows:
            around = redirecting(position, keyword, redirect)
            wrap_when_imported(patches, f"{package}.{module}", attribute, around)


class _Ops:
    """Changes the inputs that are paths: at once in eager mode, and in a graph with a Python op."""

    def __init__(self, files: FileSystems, file_io: Any) -> None:
        self._tf, self._numpy = sys.modules["tensorflow"], importlib.import_module("numpy")
        self._file_io = file_io
        self._inputs = _path_inputs(files)
        # TensorFlow keeps only weak references to the functions of Python ops.
        self._functions = {
            redirect: functools.partial(self._each, redirect)
            for inputs in self._inputs.values()
            for redirect in inputs.values()
        }
        self._tokens: Dict[Any, str] = {}
        self._matching = self._matching_files

    def install(self, patches: Patches) -> None:
        for bindings in _bindings("eager.execute", "pywrap_tfe", "pywrap_tensorflow"):
            patches.wrap(bindings, "TFE_Py_Execute", self._execute)
        for bindings in _bindings("ops.gen_io_ops", "pywrap_tfe", "_pywrap_tensorflow"):
            bindings.TFE_Py_FastPathExecute = self._declining(bindings.TFE_Py_FastPathExecute)
        for ops in _modules("framework.ops"):
            name = (
                "_create_op_internal" if hasattr(ops.Graph, "_create_op_internal") else "create_op"
            )
            patches.wrap(ops.Graph, name, self._create_op)
            patches.wrap(ops.Graph, "_as_graph_def", self._export_graph)
        for importer in _modules("framework.importer"):
            patches.wrap(importer, "_ProcessGraphDefParam", self._import_graph)

    def _declining(self, fast_path: Any) -> Callable[..., Any]:
        """An op that the fast path declines goes through `TFE_Py_Execute`."""
        names = {*self._inputs, "MatchingFiles"}
        fallback = _modules("eager.core")[0]._FallbackException

        def execute(*arguments: Any) -> Any:
            # The op's name is the second argument in later releases, and the third in earlier ones.
            if arguments[1] in names or arguments[2] in names:
                raise fallback
            return fast_path(*arguments)

        return execute

    def _execute(
        self, original: Any, context: Any, device: Any, name: Any, inputs: Any, *more: Any
    ) -> Any:
        op = name.decode() if isinstance(name, bytes) else name
        if op in self._inputs or op == "MatchingFiles":
            tf, inputs = self._tf, list(inputs)
            # A symbolic tensor of Keras gets the original's error, and then an op in a graph.
            if op == "MatchingFiles" and hasattr(inputs[0], "numpy"):
                return [tf.constant(self._matching_files(inputs[0].numpy()), tf.string)]
            for position, redirect in self._inputs.get(op, {}).items():
                if hasattr(inputs[position], "numpy"):
                    paths = self._each(redirect, inputs[position].numpy())
                    inputs[position] = tf.constant(paths, tf.string)
        return original(context, device, name, inputs, *more)

    def _create_op(self, original: Any, graph: Any, *arguments: Any, **options: Any) -> Any:
        op = argument(arguments, options, 0, "op_type")
        if op not in self._inputs and op != "MatchingFiles":
            return original(graph, *arguments, **options)
        inputs = list(argument(arguments, options, 1, "inputs"))
        if op == "MatchingFiles":
            return self._python_op(graph, op, self._matching, inputs[0], [None]).op
        for position, redirect in self._inputs[op].items():
            paths = inputs[position]
            # An empty name selects the cache in memory.
            if paths.op.type != "Const" or paths.op.get_attr("value").string_val != [b""]:
                function = self._functions[redirect]
                inputs[position] = self._python_op(graph, op, function, paths, paths.shape)
        if "inputs" in options:
            return original(graph, *arguments, **{**options, "inputs": inputs})
        return original(graph, op, inputs, *arguments[2:], **options)

    def _python_op(self, graph: Any, op: str, function: Any, paths: Any, shape: Any) -> Any:
        script_ops = _modules("ops.gen_script_ops")[0]
        make = script_ops.py_func_stateless if _is_in_pipeline(op) else script_ops.py_func
        with graph.as_default():
            (result,) = make(
                [paths], self._token(function), [self._tf.string], name=_REDIRECTED[1:]
            )
        result.set_shape(shape)
        return result

    def _export_graph(self, original: Any, *arguments: Any, **options: Any) -> Any:
        """A saved graph gets Identity for each Python op, so that C++ alone can load it."""
        graph, version = original(*arguments, **options)
        tokens = {t.encode() for f, t in self._tokens.items() if f is not self._matching}
        for node in _nodes_of(graph):
            if node.op.startswith("PyFunc") and node.attr["token"].s in tokens:
                node.op = "Identity"
                for name in ("token", "Tin", "Tout"):
                    del node.attr[name]
                node.attr["T"].type = self._tf.string.as_datatype_enum
        return graph, version

    def _import_graph(self, original: Any, *arguments: Any) -> Any:
        """A graph from a file, as in `tf.train.import_meta_graph`, brings its own Saver's ops."""
        given = original(*arguments)
        if not any(node.op in self._inputs for node in _nodes_of(given)):
            return given
        graph = type(given)()
        graph.CopyFrom(given)
        self._insert_python_ops(graph.node, "")
        for function in graph.library.function:
            self._insert_python_ops(function.node_def, ":output:0")
        return graph

    def _insert_python_ops(self, nodes: Any, output: str) -> None:
        names = {node.name for node in nodes}
        for node in list(nodes):
            for position, redirect in self._inputs.get(node.op, {}).items():
                name = f"{node.name}{_REDIRECTED}_{position}"
                while name in names:
                    name += "_"
                kind = "PyFuncStateless" if _is_in_pipeline(node.op) else "PyFunc"
                added = nodes.add(name=name, op=kind, input=[node.input[position]])
                added.attr["token"].s = self._token(self._functions[redirect]).encode()
                for types in ("Tin", "Tout"):
                    added.attr[types].list.type.append(self._tf.string.as_datatype_enum)
                node.input[position] = name + output

    def _token(self, function: Any) -> str:
        if function not in self._tokens:
            self._tokens[function] = _modules("ops.script_ops")[0]._py_funcs.insert(function)
        return self._tokens[function]

    def _each(self, redirect: Redirect, paths: Any) -> Any:
        array = self._numpy.array(paths, dtype=object)
        array.flat = [path and os.fsencode(redirect(os.fsdecode(path))) for path in array.flat]
        return array

    def _matching_files(self, patterns: Any) -> Any:
        patterns = [os.fsdecode(each) for each in self._numpy.array(patterns, dtype=object).flat]
        found = sorted(map(os.fsencode, self._file_io.get_matching_files(patterns)))
        return self._numpy.array(found, dtype=object)


def _path_inputs(files: FileSystems) -> Dict[str, Dict[int, Redirect]]:
    """For each op that uses files, the positions of the inputs that are paths."""
    read, output = files.for_reading, files.for_output
    checkpoint = functools.partial(files.for_reading_by, ".index")

    def for_caching(path: str) -> str:
        """A complete cache is only read."""
        return checkpoint(path) if files.glob(path + ".index") else output(path)

    kinds: List[Tuple[str, Dict[int, Redirect]]] = [
        ("WriteFile Save SaveSlices SaveV2", {0: output}),
        ("MergeV2Checkpoints", {0: output, 1: output}),
        ("CreateSummaryFileWriter DatasetToTFRecord ExperimentalDatasetToTFRecord", {1: output}),
        (
            "SaveDataset SaveDatasetV2 SnapshotDataset SnapshotDatasetV2 DistributedSave",
            {1: output},
        ),
        ("CreateSummaryDbWriter", {1: functools.partial(for_sqlite, files.local)}),
        ("CacheDataset CacheDatasetV2", {1: for_caching}),
        ("Restore RestoreSlice RestoreV2 LoadAndRemapMatrix", {0: checkpoint}),
        ("LoadDataset", {0: functools.partial(files.for_reading_by, "/snapshot.metadata")}),
        ("ReadFile TextLineDataset TFRecordDataset TFRecordDatasetV2", {0: read}),
        ("FixedLengthRecordDataset FixedLengthRecordDatasetV2", {0: read}),
        ("CSVDataset CSVDatasetV2 ExperimentalCSVDataset", {0: read}),
        ("InitializeTableFromTextFile InitializeTableFromTextFileV2", {1: read}),
        ("SqlDataset ExperimentalSqlDataset", {1: read}),
        ("GenerateVocabRemapping", {0: read, 1: read}),
    ]
    return {op: inputs for names, inputs in kinds for op in names.split()}


def _nodes_of(graph: Any) -> Iterator[Any]:
    return itertools.chain(graph.node, *(function.node_def for function in graph.library.function))


def _is_in_pipeline(op: str) -> bool:
    """A one-shot iterator of TensorFlow 1 refuses a dataset that depends on a stateful op."""
    return "Dataset" in op or op in ("ReadFile", "MatchingFiles")


def _modules(name: str) -> List[Any]:
    """Each copy of a module that importing TensorFlow loads."""
    names = [f"{package}.python.{name}" for package in _PACKAGES]
    return [sys.modules[each] for each in names if each in sys.modules]


def _bindings(module: str, *names: str) -> List[Any]:
    """The C++ bindings that a module calls. Without them, nothing could be set aside."""
    found = [vars(each)[name] for each in _modules(module) for name in names if name in vars(each)]
    if not found:
        raise RuntimeError(
            f"gradwatch cannot keep this TensorFlow from changing your files: {module} has no "
            f"{names[0]}. Please report this."
        )
    return found
