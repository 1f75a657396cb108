"""A smooth op that TensorFlow does not differentiate, on some of a weight's paths to the loss.

The weight then has a gradient, and part of it is missing.
"""

from typing import Iterator

from gradwatch.inside.trace.paths import Ancestry
from gradwatch.inside.trace.records import Value
from gradwatch.inside.trace.training import GradientRecord, Trace
from gradwatch.inside.why.cuts import Cuts
from gradwatch.inside.why.rule import Diagnosis, Rule

# Nobody uses one of these to stop a gradient, as they may use a comparison or a rounding.
SMOOTH_OPS = (
    *("HSVToRGB", "ResizeBicubic", "ResizeBilinearGrad", "SparseConcat"),
    *("Betainc", "Zeta", "MatrixDiagV3", "OneHot", "Range"),
)
_STEPS_TO_EXAMINE = 2


class SmoothOpCutsAPath(Rule):
    def after_gradient(self, record: GradientRecord, trace: Trace) -> Iterator[Diagnosis]:
        if record.number > _STEPS_TO_EXAMINE:
            return
        for result in record.ancestry:
            op = result.op
            if op is None or op.name not in SMOOTH_OPS or not _flows(record.ancestry, result):
                continue
            before = Ancestry([result], record.tape, follows_writes=False)
            for source in record.sources:
                is_trained = source.gradient is not None and source.value.is_variable
                if is_trained and source.value in before:
                    *earlier, last = before.path_from(source.value)
                    if last.cut == "no_derivative" and not any(edge.cut for edge in earlier):
                        found = Cuts(record, trace).cut_at(last)
                        yield found.about(source.name, "part of the gradient is lost")


def _flows(ancestry: Ancestry, value: Value) -> bool:
    return not any(edge.cut for edge in ancestry.path_from(value))
