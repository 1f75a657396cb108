"""Give a script the same numbers from Python and NumPy on every run, whether or not it seeds."""

import functools
import gc
import pickle
import random
import re
import sys
import weakref
from typing import Any, Callable, List

import numpy as np

from gradwatch.inside.intercept.patches import Patches

_FRAMEWORK = re.compile(r"[/\\](keras|tf_keras|tensorflow(_core|_probability)?)[/\\]")
# Keras calls these for its own seeds and orders, and more often in one release than in another.
_USED_BY_FRAMEWORKS = ("randint", "random", "shuffle", "permutation", "choice")
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
_numpy_for_frameworks = np.random.RandomState(0)
_scripts_generators: Any = weakref.WeakSet()
_given_seeds: List[int] = []


def fix_seeds() -> None:
    """Seed the global generators, and any that the script later makes without a seed."""
    patches = Patches()
    random.seed(0)
    np.random.seed(0)
    for module, private in ((random, random.Random(0)), (np.random, _numpy_for_frameworks)):
        for name in filter(functools.partial(hasattr, private), _USED_BY_FRAMEWORKS):
            patches.wrap(module, name, _apart_for_frameworks(getattr(private, name)))
    for name in ("numpy.random.bit_generator", "numpy.random._bit_generator"):
        if hasattr(sys.modules.get(name), "randbits"):
            patches.wrap(sys.modules[name], "randbits", _entropy)
    patches.wrap(random, "seed", _seed)
    patches.wrap(random.Random, "seed", _seed_generator)


class GeneratorStates:
    """The generators of Python and NumPy that exist now, apart from those that Keras uses."""

    def __init__(self) -> None:
        # NumPy's generators are compiled classes, so their calls cannot be patched.
        kinds = {getattr(np.random, name, None) for name in _BIT_GENERATORS}
        private = getattr(_numpy_for_frameworks, "_bit_generator", None)
        self._numpy = [x for x in gc.get_objects() if type(x) in kinds and x is not private]

    def since_now(self) -> Callable[[], bool]:
        """Return a function that says whether anything has been drawn since this call."""
        before = self._states()
        return lambda: self._states() != before

    def _states(self) -> Any:
        numpy_states = pickle.dumps([generator.state for generator in self._numpy])
        python_states = [generator.getstate() for generator in (random, *_scripts_generators)]
        return numpy_states, python_states, len(_given_seeds)


def _next_seed() -> int:
    _given_seeds.append(len(_given_seeds) + 1)
    return _given_seeds[-1]


def _entropy(original: Any, bits: int) -> int:
    """NumPy asks for entropy even for `RandomState(0)`, which gradwatch itself makes."""
    is_own = sys._getframe(2).f_globals.get("__name__", "").startswith("gradwatch.")
    return 0 if is_own else _next_seed()


def _seed(original: Any, a: Any = None, *more: Any, **options: Any) -> Any:
    return original(_next_seed() if a is None else a, *more, **options)


def _seed_generator(original: Any, generator: Any, *more: Any, **options: Any) -> Any:
    frame = sys._getframe(2)
    maker = (frame.f_back or frame).f_code.co_filename
    # `tempfile` must not repeat the names of an earlier run.
    if "tempfile" in maker:
        return original(generator, *more, **options)
    if not _FRAMEWORK.search(maker):
        _scripts_generators.add(generator)
    return _seed(functools.partial(original, generator), *more, **options)


def _apart_for_frameworks(private: Callable[..., Any]) -> Callable[..., Any]:
    def around(original: Any, *arguments: Any, **options: Any) -> Any:
        is_framework = _FRAMEWORK.search(sys._getframe(2).f_code.co_filename)
        return (private if is_framework else original)(*arguments, **options)

    return around
