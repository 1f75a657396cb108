"""Replace the path among a call's arguments with the one that the overlay gives for it."""

import functools
import os
from typing import Any, Callable, Dict, Sequence

Redirect = Callable[[str], str]


def is_path(value: Any) -> bool:
    return isinstance(value, (str, bytes, os.PathLike))


def redirected(value: Any, redirect: Redirect) -> Any:
    """Bytes stay bytes. What is no path, such as a file object, is returned as it is."""
    if not is_path(value) or not os.fspath(value):
        return value
    path = os.fsdecode(value)
    actual = redirect(path)
    if actual == path:
        return value
    return os.fsencode(actual) if isinstance(os.fspath(value), bytes) else actual


def argument(arguments: Sequence[Any], options: Dict[str, Any], position: int, name: str) -> Any:
    return arguments[position] if position < len(arguments) else options.get(name)


def redirecting(position: int, name: str, redirect: Redirect) -> Callable[..., Any]:
    """Returns `around(original, ...)`, which redirects the argument at this position or name."""

    def around(*arguments: Any, **options: Any) -> Any:
        original, *given = arguments
        if position < len(given):
            given[position] = redirected(given[position], redirect)
        elif name in options:
            options[name] = redirected(options[name], redirect)
        return original(*given, **options)

    return around


def subclass(original: type, around: Callable[..., Any]) -> type:
    """For a class written in C, whose `__init__` cannot be replaced with `around`."""

    class Metaclass(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return type.__instancecheck__(original if cls is replacement else cls, instance)

    def initialize(self: Any, *arguments: Any, **options: Any) -> None:
        around(functools.partial(vars(original)["__init__"], self), *arguments, **options)

    members = {"__init__": initialize, "__module__": original.__module__}
    replacement = Metaclass(original.__name__, (original,), members)
    return replacement
