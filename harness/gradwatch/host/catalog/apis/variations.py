"""Generate an API's variations: other options, shapes and scales, and unknown lengths."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

from gradwatch.host.catalog.apis.call import AT_SCALES, Call
from gradwatch.host.catalog.apis.choices import combinations, shape_words, with_shapes
from gradwatch.host.catalog.apis.points import Domain
from gradwatch.host.catalog.apis.scales import has_scales
from gradwatch.host.catalog.apis.signature import MOST_VALUES, parse_signature
from gradwatch.shared.numeric.sweep_grid import EXTREME, PLAIN, UNKNOWN_BATCH, UNKNOWN_LENGTHS

_Shapes = Mapping[str, tuple[int, ...]]
_MATRICES = ("matrix", "invertible", "definite")
_COLUMN = (2, 1)
_SPECIAL_WORDS = {
    "kernel": "a Gaussian process's kernel matrix of {shape[0]} rows as `{name}`",
    "masked": "-inf in `{name}`",
}


def with_variations(entries: Sequence[Call]) -> list[Call]:
    """Return the listed calls, and then the variations, each after any simpler one of its entry."""
    calls = {entry.text: entry for entry in entries if "choices" not in entry.vary}
    for entry in entries:
        try:
            for call in _of_choices(entry) if "choices" in entry.vary else _of_listed(entry):
                calls.setdefault(call.text, call)
        except ValueError as error:
            raise entry.error(f"{error}{'' if str(error).endswith('?') else '.'}") from None
    return list(calls.values())


def _of_listed(entry: Call) -> Iterator[Call]:
    domains = entry.signature.domains
    if "shapes" in entry.vary and _is_dense(domains):
        for shapes in _shapes(domains):
            changed = {
                name: shape for name, shape in shapes.items() if shape != domains[name].shape
            }
            words = [shape_words(name, shape) for name, shape in changed.items()]
            if changed:
                yield _varied(entry, with_shapes(entry.text, changed), words)
    if "scales" in entry.vary and has_scales(domains) and "float64" in entry.dtypes:
        yield _varied(entry, entry.text, ["inputs of other scales"], AT_SCALES)
    is_elementwise = [d.kind for d in domains.values()] == ["values"] and "," not in entry.text
    if "lengths" in entry.vary and not is_elementwise:
        yield from _unknown(entry, entry.text, [])


def _of_choices(entry: Call) -> Iterator[Call]:
    for text, changes in combinations(entry.text):
        call = _varied(entry, text, changes)
        yield call
        if call.variation == PLAIN and not changes:
            yield from _of_listed(call)
        elif call.variation == PLAIN and len(changes) == 1 and "lengths" in entry.vary:
            yield from _unknown(call, text, changes)


def _unknown(call: Call, text: str, words: Sequence[str]) -> Iterator[Call]:
    domains = call.signature.domains
    shapes = [domain.shape for domain in domains.values()]
    # A layer needs the lengths that its weights depend on, and a convolution its channels.
    is_layer = call.api.startswith("keras.layers.")
    if not _is_dense(domains) or any(0 in shape for shape in shapes):
        return
    if shapes[0] and (is_layer or (len(shapes[0]) > 3 and not words)):
        yield _varied(call, text, [*words, f"an {UNKNOWN_BATCH}"], f"; {UNKNOWN_BATCH}")
    if any(shapes) and not is_layer:
        yield _varied(call, text, [*words, UNKNOWN_LENGTHS], f"; {UNKNOWN_LENGTHS}")


def _varied(entry: Call, text: str, words: Sequence[str], suffix: str = "") -> Call:
    signature = parse_signature(text, is_variation=True)
    domains = signature.domains
    special = [
        _SPECIAL_WORDS[domain.kind].format(name=name, shape=domain.shape)
        for name, domain in domains.items()
        if domain.kind in _SPECIAL_WORDS
    ]
    is_large = any(math.prod(domain.shape) > MOST_VALUES for domain in domains.values())
    dtypes = [dtype for dtype in ("float64", "float32") if dtype in entry.dtypes]
    eager, graph = ([(mode, dtype) for dtype in dtypes] for mode in ("reverse", "graph"))
    if special or is_large or suffix == AT_SCALES:
        variation, cells = EXTREME, eager
    elif suffix:
        variation, cells = suffix.removeprefix("; "), graph
    else:
        variation, cells = PLAIN, eager + graph
    usual = [shape_words(name, domain.shape) for name, domain in domains.items()]
    usual += [f"`{constant}`" for constant in signature.constants]
    *some, last = [*special, *words] or usual
    return dataclasses.replace(
        entry,
        text=text + suffix,
        signature=signature,
        points={},
        varies=f"{', '.join(some)} and {last}" if some else last,
        variation=variation,
        cells=tuple(cells),
    )


def _is_dense(domains: Mapping[str, Domain]) -> bool:
    return not any("Tensor" in domain.constraint for domain in domains.values())


def _shapes(domains: Mapping[str, Domain]) -> Iterator[_Shapes]:
    """Yield other shapes for a call's arguments. The forward pass refuses those that cannot be."""
    shapes = {name: domain.shape for name, domain in domains.items() if domain.kind != "fixed"}
    if any(domain.kind in _MATRICES for domain in domains.values()):
        for batch in ((2,), (0,)):
            yield {name: (*batch, *shape) for name, shape in shapes.items()}
        yield {name: (1,) * len(shape) for name, shape in shapes.items()}
        if len(shapes) > 1:
            yield from ({name: (2, *shape)} for name, shape in shapes.items())
    elif {*shapes.values()} <= {(3,), (), (1,)}:
        vectors = [name for name, shape in shapes.items() if shape == (3,)]
        yield from (dict.fromkeys(vectors, shape) for shape in ((), (0, 3), (2, 1, 3)))
        if len(shapes) > 1:
            yield from ({name: shape} for name in vectors for shape in ((), _COLUMN))
            yield from ({name: (3,)} for name in shapes if name not in vectors)
    elif shapes:
        name, shape = next(iter(shapes.items()))
        yield from ({name: (length, *shape[1:])} for length in (0, 2 if shape[:1] == (1,) else 1))
