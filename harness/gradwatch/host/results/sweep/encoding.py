"""A sweep as the bytes of one file, with a line for each API so that a change reads well in a diff.

Thousands of calls pass in the same few ways, at the same few lists of points. Format 2 stores each
of these once, under a short digest, and a result as a row without field names. A variation that has
no failure is stored as an edit of the text of the one before it. A sweep that needs nothing of
format 2 is still written in format 1.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import msgspec
from msgspec.structs import asdict, replace

from gradwatch.host.errors import UsageError
from gradwatch.host.files import digest
from gradwatch.host.results import store
from gradwatch.host.results.sweep.axes import in_current_axes, with_named_axes
from gradwatch.host.results.sweep.records import (
    SWEEP_FORMAT,
    ApiResult,
    CallResult,
    FailureBlock,
    SweepDocument,
)

Shared = TypeVar("Shared")
_KEY_LENGTH = 4
# The forward pass refuses many generated calls, and its reasons are not worth their space.
_REFUSED = CallResult(refusal="the forward pass refuses this variation", is_variation=True)


class _Row(NamedTuple):
    """A `CallResult` whose `points` is a key of the file's `point_lists`."""

    points: str
    arguments: str = ""
    passed: str = ""
    unsupported: str = ""
    failures: tuple[FailureBlock, ...] = ()
    is_variation: bool = False
    too_close: str = ""
    refusal: str | None = None


class _StoredApi(ApiResult, frozen=True):
    calls: dict[str, CallResult | _Row | str] = {}  # type: ignore[assignment]  # noqa: RUF012
    # Each has the length to keep of the last text's start, the text to put next, the length to keep
    # of its end, and the key of the result.
    varied: tuple[tuple[int, str, int, str], ...] = ()


class _StoredSweep(SweepDocument, frozen=True):
    apis: dict[str, _StoredApi]  # type: ignore[assignment]
    shared: dict[str, CallResult | _Row] = {}  # noqa: RUF012
    point_lists: dict[str, str] = {}  # noqa: RUF012


def read_file(path: Path) -> SweepDocument:
    stored = cast(_StoredSweep, store.read_versioned(path, _StoredSweep, SWEEP_FORMAT))
    fields = asdict(stored)
    del fields["shared"], fields["point_lists"]
    try:
        shared = {key: _result(row, stored.point_lists) for key, row in stored.shared.items()}
        fields["apis"] = {
            name: _expanded(api, shared, stored.point_lists) for name, api in stored.apis.items()
        }
    except KeyError as error:
        raise UsageError(
            f"{path} is not a results file: it lacks the shared result {error}. "
            "Restore it, or delete it and record it again."
        ) from None
    return in_current_axes(SweepDocument(**fields), path)


def encode(document: SweepDocument) -> bytes:
    calls = [call for api in document.apis.values() for call in api.calls.values()]
    if not any(call.is_variation or call.too_close for call in calls):
        return _framed(document, 1, document.apis) + b"}\n"
    keys = _keys(_brief(call) for call in calls if not call.failures)
    point_keys = _keys(_brief(call).points for call in calls)
    apis = {name: _compacted(api, keys, point_keys) for name, api in document.apis.items()}
    shared = _lines({key: _row(call, point_keys) for call, key in keys.items()})
    point_lists = _lines({key: points for points, key in point_keys.items()})
    frame = _framed(document, SWEEP_FORMAT, apis)
    return b'%s,"shared":%s,"point_lists":%s}\n' % (frame, shared, point_lists)


def _framed(document: SweepDocument, version: int, apis: Mapping[str, object]) -> bytes:
    """Return the document with these APIs, and without its closing brace."""
    frame = msgspec.json.encode(with_named_axes(replace(document, apis={}, format=version)))
    return frame.replace(b'"apis":{}', b'"apis":' + _lines(apis), 1)[:-1]


def _row(call: CallResult, point_keys: Mapping[str, str]) -> _Row:
    """Return the row without the fields at its end that have their default values."""
    row = list(_Row(**asdict(call))._replace(points=point_keys[call.points]))
    while row[-1] == _Row("")[len(row) - 1]:
        row.pop()
    return cast(_Row, row)


def _result(stored: CallResult | _Row, point_lists: Mapping[str, str]) -> CallResult:
    if not isinstance(stored, _Row):
        return stored
    return CallResult(**stored._replace(points=point_lists[stored.points])._asdict())


def _compacted(
    api: ApiResult, keys: Mapping[CallResult, str], point_keys: Mapping[str, str]
) -> _StoredApi:
    calls: dict[str, CallResult | _Row | str] = {}
    varied, last = [], ""
    for text, call in api.calls.items():
        if call.failures or not call.is_variation:
            calls[text] = keys.get(call) or _row(call, point_keys)
            continue
        start = _common_length(last, text)
        end = _common_length(last[start:][::-1], text[start:][::-1])
        varied.append((start, text[start : len(text) - end], end, keys[_brief(call)]))
        last = text
    return _StoredApi(calls, api.aliases, api.modes, tuple(varied))


def _common_length(one: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _expanded(
    api: _StoredApi, shared: Mapping[str, CallResult], point_lists: Mapping[str, str]
) -> ApiResult:
    calls = {
        text: shared[call] if isinstance(call, str) else _result(call, point_lists)
        for text, call in api.calls.items()
    }
    text = ""
    for start, middle, end, key in api.varied:
        text = text[:start] + middle + text[len(text) - end :]
        calls[text] = shared[key]
    return ApiResult(calls, api.aliases, api.modes)


def _brief(call: CallResult) -> CallResult:
    return _REFUSED if call.is_variation and call.refusal is not None else call


def _keys(values: Iterable[Shared]) -> dict[Shared, str]:
    """Name each value by the start of its digest, which grows if another has taken it."""
    digests = {digest(msgspec.json.encode(value).decode()): value for value in {*values}}
    named: dict[str, Shared] = {}
    for whole in sorted(digests):
        starts = (whole[:length] for length in range(_KEY_LENGTH, len(whole) + 1))
        named[next(start for start in starts if start not in named)] = digests[whole]
    return {value: key for key, value in named.items()}


def _lines(members: Mapping[str, object]) -> bytes:
    lines = (msgspec.json.encode({name: members[name]})[1:-1] for name in sorted(members))
    return b"{\n%s\n}" % b",\n".join(lines)
