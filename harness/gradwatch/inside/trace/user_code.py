"""Follow the user's own frames: where each op came from, and what they hand to NumPy."""

import functools
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import frames, is_user_file
from gradwatch.inside.source.dataflow import StackEntry, UserFunction, statement_at
from gradwatch.inside.trace.keras_objects import KerasObjects
from gradwatch.inside.trace.records import Site

_OUTSIDE_TENSORFLOW = ("numpy", "scipy", "sklearn", "skimage", "pandas", "cv2", "math")
BRANCHING_FUNCTIONS = frozenset(("__bool__", "cond", "cond_for_tf_v2", "switch_case"))
_TELLING_FUNCTIONS = {"predict", "predict_on_batch", "add_weight", "while_loop"}
_TELLING_FUNCTIONS |= BRANCHING_FUNCTIONS


class UserCode:
    """`on_export` is called for a tensor that a line hands to NumPy, if lines are followed."""

    def __init__(self, keras_objects: KerasObjects, on_export: Callable[[Any, Site], None]) -> None:
        self._keras_objects, self._on_export = keras_objects, on_export
        self._public_names: Dict[CodeType, str] = {}
        self._feeding_numpy: Set[int] = set()
        self._on_each_line: Optional[Callable[[FrameType], None]] = None

    def follow_lines(self, patches: Patches, on_line: Callable[[FrameType], None]) -> None:
        """`np.square(tensor)` reads the tensor's memory unseen, so such calls are found by line."""
        # A debugger or a coverage tool keeps its place.
        if sys.gettrace() is not None:
            return

        def stop() -> None:
            self._on_each_line = None
            sys.settrace(None)
            threading.settrace(None)

        self._on_each_line = on_line
        for frame in frames():
            if is_user_file(frame.f_code.co_filename):
                frame.f_trace = self._on_line
        sys.settrace(self._on_call)
        threading.settrace(self._on_call)
        patches.on_undo(stop)

    def site(self) -> Site:
        return self.site_and_api_frame()[0]

    def site_and_api_frame(self) -> Tuple[Site, Optional[FrameType]]:
        """Also return the frame of the public function that the user's line called."""
        stack: List[StackEntry] = []
        api, api_frame, declared, through = "", None, None, []
        for frame in frames():
            code = frame.f_code
            if is_user_file(code.co_filename):
                stack.append(StackEntry(id(frame), code_of(frame), frame.f_lineno))
            elif not stack:
                name = self._public_name(frame)
                if name:
                    api, api_frame = name, frame
                if code.co_name == "call":
                    declared = declared or self._keras_objects.made_at(frame.f_locals.get("self"))
                elif code.co_name == "train_step":
                    declared = declared or self._keras_objects.compiled_at(
                        frame.f_locals.get("self")
                    )
                elif code.co_name in _TELLING_FUNCTIONS:
                    through.append(code.co_name)
        return Site(tuple(reversed(stack)), api, declared, tuple(through)), api_frame

    def numpy_argument_site(self, site: Site) -> Optional[Site]:
        """While a line like `np.square(model(x))` computes its argument, return its site."""
        for depth, call in enumerate(site.stack):
            if call.frame in self._feeding_numpy:
                return Site(site.stack[: depth + 1])
        return None

    def _public_name(self, frame: FrameType) -> str:
        code = frame.f_code
        if code not in self._public_names:
            self._public_names[code] = tf_private.public_name(frame.f_globals.get(code.co_name))
        return self._public_names[code]

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if self._on_each_line is None:
            # Tracing has ended in another thread, and only this one can remove its own hook.
            sys.settrace(None)
            return None
        if is_user_file(code.co_filename):
            return self._on_line
        if code.co_name == tf_private.NUMPY_FUNCTION:
            for tensor in _tensors_in(frame.f_locals.get(tf_private.NUMPY_FUNCTION_INPUTS)):
                self._on_export(tensor, self.site())
        return None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._feeding_numpy.discard(id(frame))
        statement = statement_at(code_of(frame), frame.f_lineno) if event == "line" else None
        if statement is None or self._on_each_line is None:
            return self._on_line
        self._on_each_line(frame)
        for call in statement.calls:
            if not _is_outside_tensorflow(_look_up(frame, call.root)):
                continue
            for name in call.names:
                for tensor in _tensors_in(_look_up(frame, name)):
                    self._on_export(tensor, self.site())
            inner = [_look_up(frame, root) for root in call.inner_roots]
            if any(found is not None and not _is_outside_tensorflow(found) for found in inner):
                self._feeding_numpy.add(id(frame))
        return self._on_line


def code_of(frame: FrameType) -> UserFunction:
    # Equal code objects may come from different files, so the file is part of the key.
    return _described(frame.f_code, frame.f_code.co_filename)


@functools.lru_cache(maxsize=4096)
def _described(code: CodeType, file: str) -> UserFunction:
    return UserFunction(file, code.co_name, code.co_firstlineno, frozenset(code.co_varnames))


def _look_up(frame: FrameType, name: str) -> Any:
    if name.startswith("."):
        return getattr(frame.f_locals.get("self"), "__dict__", {}).get(name[1:])
    return frame.f_locals.get(name, frame.f_globals.get(name))


def _tensors_in(held: Any) -> Tuple[Any, ...]:
    candidates = held[:64] if type(held) in (list, tuple) else [held]
    return tuple(item for item in candidates if isinstance(item, tf_private.EagerTensor))


def _is_outside_tensorflow(found: Any) -> bool:
    if isinstance(found, type(sys)):
        home = vars(found).get("__name__")
    elif type(found).__name__ in (
        "function",
        "builtin_function_or_method",
        "_ArrayFunctionDispatcher",
    ):
        home = found.__module__
    else:
        home = "numpy" if type(found).__name__ == "ufunc" else None
    return str(home).partition(".")[0] in _OUTSIDE_TENSORFLOW
