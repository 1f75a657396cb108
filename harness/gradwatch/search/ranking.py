"""Rank cases for a few words, an error message or a whole traceback."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from gradwatch.catalog.case import Case
from gradwatch.protocol.stable_text import stable_text
from gradwatch.results.records import Document

# What any `None` gradient looks like by the time an optimizer sees it.
LOST_GRADIENT_MESSAGES = (
    "no gradients provided",
    "gradients do not exist",
    "gradients does not exist",
)
# An editorial order, by how often each is the answer in the reports behind the catalogue.
COMMONEST_NONE_CASES = (
    "tape/numpy_detour",
    "tape/concat_outside_tape",
    "keras/argmax_in_loss",
    "keras/round_in_loss",
    "tape/unwatched_tensor",
    "tape/op_after_tape",
    "data/targets_in_dict",
    "data/generator_yields_list",
)
_FILLER = re.compile(
    "a|an|and|any|are|as|at|be|but|by|can|do|does|for|from|get|has|have|how|i|if|in|is|it|its|me|"
    "my|not|of|on|or|so|that|the|this|to|use|was|what|when|why|with|tf|tensorflow"
)
_PHRASE_LENGTH = 3
# Words alone match only when most of the query is there; one shared word is chance.
_ENOUGH_WORDS = 0.6
# A message matches when this much of its wording is in the query, or of the query's in it.
_ENOUGH_WORDING = 0.4
_FEWEST_PHRASES = 3
_HEADLINE_WEIGHT = 3
# Results this far behind the best one are noise.
_KEPT_SHARE = 0.35

Phrase = tuple[str, ...]


def names_lost_gradient(query: str) -> bool:
    text = " ".join(_words(query))
    return any(message in text for message in LOST_GRADIENT_MESSAGES)


def recorded_errors(case: Case, documents: Iterable[Document]) -> list[str]:
    results = (document.cases.get(case.id) for document in documents)
    errors = (r.repro.error for r in results if r and r.repro and r.verdict == "affected")
    return list(dict.fromkeys(str(error) for error in errors if error))


def search(query: str, cases: Sequence[Case], documents: Sequence[Document]) -> list[Case]:
    """The best first. Only the errors recorded in `documents` count."""
    text = stable_text("\n".join(_last_traceback(query)))
    entries = [_Entry(case, recorded_errors(case, documents)) for case in cases]
    spread = Counter(term for entry in entries for term in entry.terms)
    rarity = {term: math.log(1 + len(entries) / (spread[term] + 0.5)) for term in _terms(text)}
    wording = _Wording(text)
    scores = {e.case.id: e.word_score(rarity) + 10 * e.error_score(wording) for e in entries}
    floor = _KEPT_SHARE * max(scores.values(), default=0)
    ranked = sorted((i for i in scores if scores[i] > floor), key=lambda i: -scores[i])
    if names_lost_gradient(query):
        ranked = [*COMMONEST_NONE_CASES, *ranked]
        ranked += [case.id for case in cases if any(s.text == "none" for s in case.symptoms)]
    by_id = {case.id: case for case in cases}
    return [by_id[case_id] for case_id in dict.fromkeys(ranked) if case_id in by_id]


class _Wording:
    def __init__(self, text: str) -> None:
        words = _words(text)
        self.text = f" {' '.join(words)} "
        self.phrases: set[Phrase] = {
            tuple(words[start : start + _PHRASE_LENGTH])
            for start in range(len(words) - _PHRASE_LENGTH + 1)
        }


class _Entry:
    def __init__(self, case: Case, errors: list[str]) -> None:
        self.case = case
        self._errors = [_Wording(error) for error in errors]
        listed = (_Wording(symptom.message).text for symptom in case.symptoms)
        self._symptoms = [s for s in listed if any(s.strip() in e.text for e in self._errors)]
        outcomes = (symptom.exception or symptom.outcome for symptom in case.symptoms)
        self._headline = _terms(" ".join([case.id, case.title, *outcomes]))
        prose = [case.cause, *errors, *(variant.advice for variant in case.variants)]
        self.terms = self._headline | _terms(" ".join([*prose, case.variants[0].code, "gradient"]))

    def word_score(self, rarity: dict[str, float]) -> float:
        total = sum(rarity.values())
        found = sum(weight for term, weight in rarity.items() if term in self.terms)
        if not total or found / total < _ENOUGH_WORDS:
            return 0
        prominent = sum(weight for term, weight in rarity.items() if term in self._headline)
        return (found + _HEADLINE_WEIGHT * prominent) / total

    def error_score(self, query: _Wording) -> float:
        best = 0.0
        for error in self._errors:
            shared = len(error.phrases & query.phrases)
            if shared >= _FEWEST_PHRASES:
                best = max(best, shared / min(len(error.phrases), len(query.phrases)))
        # A symptom is the part of a message that holds none of the user's own names.
        if any(s in query.text and len(s.split()) >= _PHRASE_LENGTH for s in self._symptoms):
            return 1 + best
        return best if best >= _ENOUGH_WORDING else 0


def _last_traceback(query: str) -> list[str]:
    """Without the log lines above it, and without a notebook's numbered source lines."""
    start = max(query.rfind("\nTraceback (most recent call last)"), 0)
    listing = re.compile(r"\s*(-*> *)?\d+( |$)|(Cell|File|Input|<ipython)\b.*(\bin\b|line)")
    lines = query[start:].splitlines()
    return [line for line in lines if not listing.match(line)] if "--> " in query else lines


def _words(text: str) -> list[str]:
    """Without numbers, which are the user's own shapes and counters."""
    return re.findall(r"[^\W\d_][^\W_]*", text.lower())


def _terms(text: str) -> set[str]:
    return {
        re.sub(r"(?<=\w{3})(ing|ed|e?s|e)$", "", w)
        for w in _words(text)
        if not _FILLER.fullmatch(w)
    }
