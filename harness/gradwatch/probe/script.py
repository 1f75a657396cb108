"""Run a plain script as `python SCRIPT` would, with an observer on its gradients."""

import builtins
import importlib
import linecache
import os
import sys
import traceback
import types
from typing import Any, Callable, Dict, List

from gradwatch.diagnose.import_hook import after_importing
from gradwatch.diagnose.places import is_user_file
from gradwatch.probe.messages import describe_exception

Json = Dict[str, Any]
_OBSERVERS = {"record": "gradwatch.diagnose.recording", "diagnose": "gradwatch.diagnose.watching"}


def run(request: Json, report: Callable[[Json], None]) -> None:
    observers: List[Any] = []

    def publish(**ending: Any) -> None:
        report(dict(observers[0].summary() if observers else {}, **ending))

    def stop() -> None:
        publish(ending="stopped", detail=f"stopped after {request['steps']} steps")
        # An exception would not get out of a graph, or past the script's own handlers.
        os._exit(0)

    def attach() -> None:
        """Only now: a script may set TensorFlow's variables before it imports it."""
        try:
            if not observers:
                module = importlib.import_module(_OBSERVERS[request["observer"]])
                importlib.import_module("gradwatch.probe.setup").seed_generators()
                observers.append(module.observe_script(request["steps"], publish, stop))
            observers[0].notice_new_libraries()
        except Exception as error:
            report({"fault": f"cannot observe this TensorFlow: {error!r}"})
            os._exit(0)

    after_importing(("tensorflow", "keras", "tf_keras"), attach)
    try:
        _execute(request)
    except SystemExit as error:
        detail = f"called exit({error.code!r})" if error.code else None
        publish(ending="exited" if error.code else "finished", detail=detail)
    except BaseException as error:
        traceback.print_exc()
        publish(ending="raised", error=_located(error))
    else:
        publish(ending="finished")


def _execute(request: Json) -> None:
    folder = os.path.dirname(request["path"])
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv = [request["path"], *request["arguments"]]
    # Keeps the starter's module, and so this code's globals, alive.
    sys.modules["__starter__"] = sys.modules["__main__"]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = request["path"]
    if request["path"].endswith(".ipynb"):
        vars(builtins).setdefault("display", print)
    for name, source in request["cells"]:
        linecache.cache[name] = (len(source), None, source.splitlines(True), name)
        exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def _located(error: BaseException) -> Json:
    frames = traceback.extract_tb(error.__traceback__)
    places = [(frame.filename, frame.lineno) for frame in frames if is_user_file(frame.filename)]
    if isinstance(error, SyntaxError) and error.filename and not places:
        places = [(error.filename, error.lineno)]
    file, line = places[-1] if places else (None, None)
    return dict(describe_exception(error), file=file, line=line)
