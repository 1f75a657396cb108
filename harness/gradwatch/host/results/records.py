"""The results format: one document for each environment."""

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import msgspec
from packaging.version import InvalidVersion, Version

from gradwatch.host.catalog.case import role_of
from gradwatch.shared.numeric.outcomes import OUTCOMES, SILENT

RESULTS_FORMAT = 1

# A literal type, so that decoding refuses a file with an unknown outcome.
if TYPE_CHECKING:
    Outcome = str
else:
    Outcome = Literal[OUTCOMES]

Verdict = Literal[
    "affected", "unaffected", "unexplained", "unsupported", "blocked", "flaky", "error"
]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class RecordedError(Record, frozen=True):
    type: str
    message: str

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


class ObservedAndExpected(Record, frozen=True):
    """Both sides as rounded text, which can hold NaN and be cut short."""

    observed: str
    expected: str | None = None


class VariantSignature(NamedTuple):
    """What baselines compare: never messages or numbers, which vary between processors."""

    outcome: Outcome
    entries: tuple[tuple[str, Outcome], ...]
    exception: str | None
    symptom: str | None


class VariantResult(Record, frozen=True):
    outcome: Outcome
    entries: dict[str, Outcome] = {}
    error: RecordedError | None = None
    symptom: str | None = None
    values: dict[str, ObservedAndExpected] = {}
    detail: str | None = None

    @property
    def signature(self) -> VariantSignature:
        exception = self.error.type if self.error else None
        return VariantSignature(
            self.outcome, tuple(sorted(self.entries.items())), exception, self.symptom
        )

    @property
    def headline(self) -> str:
        """The symptom in a few words."""
        if self.error:
            return self.symptom or f"raises {self.error.type}"
        return self.outcome

    def describe(self) -> str:
        if self.error:
            return f"raises {self.error}"
        parts = [self.detail] if self.detail else []
        for name, status in self.entries.items():
            if (values := self.values.get(name)) and values.expected:
                parts.append(f"{name} is {values.observed}, expected {values.expected}")
            elif status != "ok":
                parts.append(name if status == self.outcome else f"{name} {status}")
        return f"{self.outcome} ({'; '.join(parts)})" if parts else self.outcome


class CaseResult(Record, frozen=True):
    verdict: Verdict
    variants: dict[str, VariantResult]
    reason: str | None = None
    # Only `run --json` sets this. A recorded file never says whether the cache was used.
    cached: bool = False

    @property
    def repro(self) -> VariantResult | None:
        """The result of the first `repro` variant that fails, or else of `repro` itself."""
        return self.variants.get(self._shown)

    @property
    def failing_repros(self) -> list[str]:
        return [
            name
            for name, variant in self.variants.items()
            if role_of(name) == "repro" and variant.outcome not in ("ok", "unsupported")
        ]

    @property
    def _shown(self) -> str:
        return next(iter(self.failing_repros), "repro")

    @property
    def is_silent(self) -> bool:
        repro = self.repro
        return self.verdict == "affected" and repro is not None and repro.outcome in SILENT

    def describe(self) -> str:
        if self.repro is None or self.repro.outcome == "ok" or self.verdict == "flaky":
            return f"{self.verdict}: {self.reason}" if self.reason else self.verdict
        which = "" if self._shown == "repro" else f" in {self._shown}"
        return f"{self.verdict}{which}: {self.repro.describe()}"


class EnvironmentInfo(Record, frozen=True):
    name: str
    python: str
    packages: dict[str, str]
    # None for the default profile, and for Linux x86-64.
    profile: str | None = None
    platform: str | None = None

    @property
    def release(self) -> str:
        """The name without the profile and the platform."""
        return self.name.removesuffix(f"+{self.platform}").removesuffix(f"+{self.profile}")

    def series(self, library: str = "tensorflow") -> str:
        """Return a library's minor release, such as `2.15`, or "" if it is not installed."""
        return ".".join(self.packages.get(library, "").split(".")[:2])

    def version(self, library: str = "tensorflow") -> Version:
        """Return a library's version, or 0 if it is not installed or has no valid version."""
        try:
            return Version(self.packages.get(library, "0"))
        except InvalidVersion:
            return Version("0")

    @property
    def has_keras_3(self) -> bool:
        return self.version("keras").major >= 3 and self.version().release >= (2, 16)

    @property
    def profiles(self) -> list[str]:
        """A user's own environment can have several, as in `local+legacy-keras+onednn`."""
        return self.profile.split("+") if self.profile else []

    def as_release(self) -> "EnvironmentInfo":
        return EnvironmentInfo(self.release, self.python, self.packages)


class Document(Record, frozen=True):
    format: int
    environment: EnvironmentInfo
    cases: dict[str, CaseResult]

    @property
    def name(self) -> str:
        return self.environment.name
