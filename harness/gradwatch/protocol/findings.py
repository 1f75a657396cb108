"""What a diagnosis found, and how it reads. The host imports this too, so no TensorFlow."""

import os
from typing import List, NamedTuple, Optional

CANNOT_TELL = "cannot_tell"
_NAMES_SHOWN = 6


class Finding(NamedTuple):
    cause: str
    file: Optional[str]
    line: Optional[int]
    source: str
    op: Optional[str]
    variables: List[str]
    # Such as "no gradient", then why.
    symptom: str
    explanation: str
    note: Optional[str] = None
    case: Optional[str] = None
    workaround: Optional[str] = None

    def __str__(self) -> str:
        place = f"{short_path(self.file)}:{self.line}: " if self.file else ""
        subject = f" for {few(self.variables)}" if self.variables else ""
        lines = [f"{place}{self.symptom}{subject}: {self.explanation}"]
        if self.source:
            lines.append(f"{self.line} | {self.source}")
        if self.note:
            lines.append(self.note)
        if self.case:
            lines.append(f"{self.workaround or 'See the case.'}  ({self.case})")
        return "\n    ".join(lines)


def zero_fill_remarks(names: List[str]) -> List[str]:
    remark = f"The loss never uses {few(names)}. The code puts zeros in place of the gradient."
    return [remark] if names else []


def few(names: List[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def short_path(path: str) -> str:
    here = os.getcwd() + os.sep
    return path[len(here) :] if path.startswith(here) else path
