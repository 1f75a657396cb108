"""Follow the user's own frames: where each op came from, and what they hand to NumPy."""

import functools
import sys
import threading
from types import CodeType, FrameType
from typing import Any, Callable, Dict, List, NamedTuple, Optional, Set, Tuple

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.faulty_functions import known_fault_in
from gradwatch.inside.intercept.lines import follow_lines
from gradwatch.inside.intercept.patches import Patches
from gradwatch.inside.intercept.places import is_user_file
from gradwatch.inside.source.dataflow import StackEntry, UserFunction, statement_at
from gradwatch.inside.trace.keras_objects import KerasObjects
from gradwatch.inside.trace.records import Site

_OUTSIDE_TENSORFLOW = ("numpy", "scipy", "sklearn", "skimage", "pandas", "cv2", "math")
BRANCHING_FUNCTIONS = frozenset(("__bool__", "cond", "cond_for_tf_v2", "switch_case"))
_TELLING_FUNCTIONS = {"predict", "predict_on_batch", "add_weight", "while_loop"}
_TELLING_FUNCTIONS |= BRANCHING_FUNCTIONS


class _Role(NamedTuple):
    """What the frames of one function add to a site."""

    user_function: Optional[UserFunction]
    public_name: str = ""
    telling_name: str = ""


_UNKNOWN, _NOWHERE = _Role(None), Site()
_Walk = Tuple[Site, Optional[FrameType]]


class _LayerCalls(threading.local):
    def __init__(self) -> None:
        self.open: List[Tuple[FrameType, _Walk]] = []


class UserCode:
    """`on_export` is called for a tensor that a line hands to NumPy, if lines are followed."""

    def __init__(self, keras_objects: KerasObjects, on_export: Callable[[Any, Site], None]) -> None:
        self._keras_objects, self._on_export = keras_objects, on_export
        # Code is slow to hash, so it goes by its `id`, and is kept alive for that to stay its own.
        self._roles: Dict[int, Optional[_Role]] = {}
        self._known_code: List[CodeType] = []
        self._layer_calls = _LayerCalls()
        self._feeding_numpy: Set[int] = set()
        self._on_each_line: Callable[[FrameType], None] = lambda frame: None

    def follow_lines(self, patches: Patches, on_line: Callable[[FrameType], None]) -> None:
        """`np.square(tensor)` reads the tensor's memory unseen, so such calls are found by line."""
        self._on_each_line = on_line
        function = tf_private.NUMPY_FUNCTION
        follow_lines(patches, self._on_line, self._on_return, function, self._on_numpy_function)

    def forget_frames(self) -> None:
        self._layer_calls.open.clear()

    def site(self) -> Site:
        return self.site_and_api_frame()[0]

    def site_and_api_frame(self) -> _Walk:
        """Also return the frame of the public function that the user's line called."""
        return self._walk(sys._getframe(1))

    def numpy_argument_site(self, site: Site) -> Optional[Site]:
        """While a line like `np.square(model(x))` computes its argument, return its site."""
        for depth, call in enumerate(site.stack if self._feeding_numpy else ()):
            if call.frame in self._feeding_numpy:
                return Site(site.stack[: depth + 1])
        return None

    def _walk(self, frame: Optional[FrameType]) -> _Walk:
        """This runs for every op, and most frames of a deep stack have nothing to tell."""
        stack: List[StackEntry] = []
        api, api_frame, declared, through = "", None, None, []
        roles, outer, outer_frame = self._roles, _NOWHERE, None
        while frame is not None:
            role = roles.get(id(frame.f_code), _UNKNOWN)
            if role is not None:
                function, public_name, name = self._role_of(frame) if role is _UNKNOWN else role
                if function is not None:
                    stack.append(StackEntry(id(frame), function, frame.f_lineno))
                elif name == "call":
                    outer, outer_frame = self._from_layer_outwards(frame)
                    break
                elif not stack:
                    if public_name:
                        api, api_frame = public_name, frame
                    if name == "train_step":
                        model = frame.f_locals.get("self")
                        declared = declared or self._keras_objects.compiled_at(model)
                    elif name:
                        through.append(name)
            frame = frame.f_back
        else:
            self._layer_calls.open.clear()
        if stack:
            return Site((*outer.stack, *stack[::-1]), api, declared, tuple(through)), api_frame
        declared, telling = declared or outer.declared, (*through, *outer.through)
        return Site(outer.stack, outer.api or api, declared, telling), outer_frame or api_frame

    def _from_layer_outwards(self, frame: FrameType) -> _Walk:
        """The frames around a library layer's `call` stand still for as long as it runs."""
        calls = self._layer_calls.open
        for depth, (known, walk) in enumerate(calls):
            if known is frame:
                del calls[depth + 1 :]
                return walk
        site, api_frame = self._walk(frame.f_back)
        made_at = self._keras_objects.made_at(frame.f_locals.get("self"))
        calls.append((frame, (site._replace(declared=made_at or site.declared), api_frame)))
        return calls[-1][1]

    def _role_of(self, frame: FrameType) -> _Role:
        code, name = frame.f_code, frame.f_code.co_name
        if is_user_file(code.co_filename):
            role = _Role(code_of(frame))
        else:
            is_telling = name in _TELLING_FUNCTIONS or name in ("call", "train_step")
            public_name = tf_private.public_name(frame.f_globals.get(name))
            role = _Role(None, public_name, name if is_telling else known_fault_in(code))
        self._roles[id(code)] = role if any(role) else None
        self._known_code.append(code)
        return role

    def _on_numpy_function(self, frame: FrameType) -> None:
        for tensor in _tensors_in(frame.f_locals.get(tf_private.NUMPY_FUNCTION_INPUTS)):
            self._on_export(tensor, self.site())

    def _on_return(self, frame: FrameType) -> None:
        self._feeding_numpy.discard(id(frame))

    def _on_line(self, frame: FrameType) -> None:
        self._feeding_numpy.discard(id(frame))
        statement = statement_at(code_of(frame), frame.f_lineno)
        if statement is None:
            return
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
