"""Give a script the same numbers from Python and NumPy on every run, seeded or not."""

import functools
import itertools
import random
import re
import sys
from typing import Any, Callable

import numpy as np

from gradwatch.inside.intercept.patches import Patches

_FRAMEWORK = re.compile(r"[/\\](keras|tf_keras|tensorflow(_core|_probability)?)[/\\]")
# What Keras calls for its own seeds and orders, more often in one release than in another.
_SHARED = ("randint", "random", "shuffle", "permutation", "choice")


def fix_seeds() -> None:
    """Before the script's first line."""
    patches, entropy = Patches(), itertools.count(1)
    random.seed(0)
    np.random.seed(0)
    for module, private in ((random, random.Random(0)), (np.random, np.random.RandomState(0))):
        for name in filter(functools.partial(hasattr, private), _SHARED):
            patches.wrap(module, name, _apart_for_frameworks(getattr(private, name)))
    for name in ("numpy.random.bit_generator", "numpy.random._bit_generator"):
        if hasattr(sys.modules.get(name), "randbits"):
            patches.wrap(sys.modules[name], "randbits", lambda original, bits: next(entropy))

    def seed(original: Any, a: Any = None, *more: Any, **options: Any) -> Any:
        return original(next(entropy) if a is None else a, *more, **options)

    def seed_own(original: Any, generator: Any, *more: Any, **options: Any) -> Any:
        # `tempfile` must not repeat the names of an earlier run.
        if "tempfile" in _caller_of_constructor():
            return original(generator, *more, **options)
        return seed(functools.partial(original, generator), *more, **options)

    patches.wrap(random, "seed", seed)
    patches.wrap(random.Random, "seed", seed_own)


def _apart_for_frameworks(private: Callable[..., Any]) -> Callable[..., Any]:
    def around(original: Any, *arguments: Any, **options: Any) -> Any:
        is_framework = _FRAMEWORK.search(sys._getframe(2).f_code.co_filename)
        return (private if is_framework else original)(*arguments, **options)

    return around


def _caller_of_constructor() -> str:
    frame = sys._getframe(3)
    return (frame.f_back or frame).f_code.co_filename
