"""Follow the user's own frames: where each op came from, and what they hand to NumPy."""

import sys
from types import CodeType, FrameType
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import frames, is_user_file
from gradwatch.inside.source.dataflow import statement_at
from gradwatch.inside.trace.parts import Parts
from gradwatch.inside.trace.records import Call, Site

_OUTSIDE_TENSORFLOW = ("numpy", "scipy", "sklearn", "skimage", "pandas", "cv2", "math")
BRANCHING_FUNCTIONS = frozenset(("__bool__", "cond", "cond_for_tf_v2", "switch_case"))
_TELLING_FUNCTIONS = {"predict", "predict_on_batch", "add_weight", "while_loop"}
_TELLING_FUNCTIONS |= BRANCHING_FUNCTIONS


class UserCode:
    """`np.square(tensor)` reads the tensor's memory unseen, so such calls are found by line."""

    def __init__(
        self,
        patches: Patches,
        parts: Parts,
        on_export: Callable[[Any, Site], None],
        on_line: Callable[[FrameType], None],
        follows_lines: bool,
    ) -> None:
        self._parts, self._on_export, self._on_each_line = parts, on_export, on_line
        self._public_names: Dict[CodeType, str] = {}
        self._feeding_numpy: Set[int] = set()
        # A debugger or a coverage tool keeps its place.
        if follows_lines and sys.gettrace() is None:
            running = [frame for frame in frames() if is_user_file(frame.f_code.co_filename)]
            for frame in running:
                frame.f_trace = self._on_line
            sys.settrace(self._on_call)
            patches.on_undo(lambda: sys.settrace(None))

    def site(self) -> Site:
        return self.site_and_api_frame()[0]

    def site_and_api_frame(self) -> Tuple[Site, Optional[FrameType]]:
        """The frame is that of the public function which the user's line called."""
        stack: List[Call] = []
        api, api_frame, declared, through = "", None, None, []
        for frame in frames():
            code = frame.f_code
            if is_user_file(code.co_filename):
                stack.append(Call(id(frame), code, frame.f_lineno))
            elif not stack:
                name = self._public_name(frame)
                if name:
                    api, api_frame = name, frame
                if code.co_name == "call":
                    declared = declared or self._parts.made_at(frame.f_locals.get("self"))
                elif code.co_name == "train_step":
                    declared = declared or self._parts.compiled_at(frame.f_locals.get("self"))
                elif code.co_name in _TELLING_FUNCTIONS:
                    through.append(code.co_name)
        return Site(tuple(reversed(stack)), api, declared, tuple(through)), api_frame

    def numpy_argument_site(self, site: Site) -> Optional[Site]:
        """Set while a line like `np.square(model(x))` is working out its argument."""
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
        if is_user_file(code.co_filename):
            return self._on_line
        if code.co_name == tf_private.NUMPY_FUNCTION:
            for tensor in _tensors_in(frame.f_locals.get(tf_private.NUMPY_FUNCTION_INPUTS)):
                self._on_export(tensor, self.site())
        return None

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        self._feeding_numpy.discard(id(frame))
        statement = statement_at(frame.f_code, frame.f_lineno) if event == "line" else None
        if statement is not None:
            self._on_each_line(frame)
        for call in statement.calls if statement else ():
            if not _is_outside_tensorflow(_look_up(frame, call.root)):
                continue
            for name in call.names:
                for tensor in _tensors_in(_look_up(frame, name)):
                    self._on_export(tensor, self.site())
            inner = [_look_up(frame, root) for root in call.inner_roots]
            if any(found is not None and not _is_outside_tensorflow(found) for found in inner):
                self._feeding_numpy.add(id(frame))
        return self._on_line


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
