"""Check the backward steps of a loss's ops: by finite differences, and row by row."""

from typing import Any, Hashable, List, Optional, Set

import numpy as np
import tensorflow as tf

from gradwatch.inside.intercept import tf_private
from gradwatch.inside.intercept.listener import Request
from gradwatch.inside.intercept.tensors import as_tensor, to_array, viewed
from gradwatch.inside.trace.facts.derivatives import DerivativeFacts, Disagreement
from gradwatch.inside.trace.recorder import FactRecorder
from gradwatch.inside.trace.records import Op
from gradwatch.inside.trace.tracer import Tracer
from gradwatch.inside.trace.training import GradientRecord
from gradwatch.inside.why.experiments.laboratory import Laboratory
from gradwatch.inside.why.experiments.replay import READS, KeptOp
from gradwatch.inside.why.experiments.step import backward
from gradwatch.shared.numeric import differences
from gradwatch.shared.numeric.tolerances import DOUBLE, Array

# Nearly every model is made of these, so checking them would cost each run and find nothing.
_EVERYDAY = frozenset(
    """Abs Add AddN AddV2 BatchMatMulV2 BiasAdd BroadcastTo Cast ConcatV2 Conv2D Einsum Elu Erf Exp
    ExpandDims GatherV2 Identity LeakyRelu Log LogSoftmax MatMul Max MaxPool Maximum Mean Minimum
    Mul Neg Pack Pad RealDiv Relu Relu6 Reshape Rsqrt Select SelectV2 Sigmoid Softmax Softplus
    Split Sqrt Square SquaredDifference Squeeze StridedSlice Sub Sum Tanh Tile Transpose Unpack
    DivNoNan ReverseV2
    """.split()  # noqa: SIM905
).union(READS)
# These have a surrogate gradient by design, assume a symmetric matrix, or choose a sign freely.
_ILL_DEFINED = ("FakeQuant", "Quantize", "Cholesky", "SelfAdjointEig", "Eig", "Svd", "Qr")
# These compute their gradient in the forward pass, or have no kernel for float64.
_FUSED = ("SoftmaxCrossEntropy", "SparseSoftmaxCrossEntropy", "FusedBatchNorm", "CTC")
_MOST_ENTRIES = 200_000
_WRONG = 0.05


class OpGradients(FactRecorder):
    def __init__(self, tracer: Tracer) -> None:
        super().__init__(tracer)
        self._done: Set[Hashable] = set()

    def gradients_computed(
        self, request: Request, gradients: List[Any], record: Optional[GradientRecord]
    ) -> List[Any]:
        if record is None or record.number > 1:
            return gradients
        with self.tracer.subscriber(Laboratory).experiment():
            if request.api.endswith("batch_jacobian"):
                self._couple_rows(request, record)
            elif not record.is_jacobian:
                self._check_ops(request, record)
        return gradients

    def _check_ops(self, request: Request, record: GradientRecord) -> None:
        laboratory = self.tracer.subscriber(Laboratory)
        sources = [source.value.serial for source in record.sources]
        depends = set(sources)
        due: Set[Op] = set()
        for kept in laboratory.replay.ops:
            # The body of a custom gradient is not among the loss's ancestors.
            if not depends.isdisjoint(kept.inputs) and kept.traced in record.ancestry.ops:
                due.update(filter(self._is_due, [kept.traced]))
            if not depends.isdisjoint(kept.inputs) and kept.name not in ("Shape", "StopGradient"):
                depends.update(kept.outputs)

        def check(op: KeptOp, inputs: List[Any], incoming: List[Any]) -> None:
            if op.traced in due and self._is_due(op.traced):
                self._check(op, inputs, incoming, depends)

        if due:
            laboratory.step(request, follows_stops=False).gradients(sources, on_step=check)

    def _is_due(self, op: Op) -> bool:
        if op.name in _EVERYDAY or op.name.startswith((*_ILL_DEFINED, *_FUSED)):
            return False
        sizes = [np.prod(v.shape) for v in op.inputs if v.dtype in ("float32", "float64") and v.op]
        is_new = tf_private.is_stateless(op.name) and (op.name, op.place) not in self._done
        has_gradient = not op.is_declared_not_differentiable and not op.is_random
        return is_new and has_gradient and 0 < int(sum(sizes)) <= _MOST_ENTRIES

    def _check(self, op: KeptOp, inputs: List[Any], incoming: List[Any], depends: Set[int]) -> None:
        """`depends` has the tensors that the sources can move. Any other's gradient is not used."""
        self._done.add((op.name, op.traced.place))
        wide = [tf.cast(x, tf.float64) if x.dtype.is_floating else x for x in inputs]
        try:
            outputs = op.in_float64().run(wide)
        except tf.errors.OpError:
            return
        if incoming[0] is None or outputs[0].dtype != tf.float64:
            return
        upstream = [tf.cast(incoming[0], tf.float64), *[None] * (len(outputs) - 1)]
        claims = backward(op.in_float64(), wide, outputs, upstream, [])
        for index, claim in enumerate(claims):
            if claim is not None and op.inputs[index] in depends and wide[index].dtype.is_floating:
                slopes = _contradiction(op.in_float64(), wide, index, upstream[0], viewed(claim))
                if slopes is not None:
                    self.trace.facts(DerivativeFacts).wrong_ops.append((op.traced, slopes))
                    return

    def _couple_rows(self, request: Request, record: GradientRecord) -> None:
        """Move every other row of the source, and see whether the target's remaining rows move."""
        step = self.tracer.subscriber(Laboratory).step(request, follows_stops=False)
        point = to_array(request.sources[0]).astype(np.float64)
        move = 1e-2 * _direction(point)
        move[1::2] = 0
        changes = ({record.sources[0].value.serial: point + sign * move} for sign in (1, -1))
        ahead, behind = (step.values(step.program.wanted, each)[0] for each in changes)
        change = np.abs(ahead - behind)
        rounding = 100 * np.finfo(ahead.dtype).eps * np.abs(ahead).max()
        if len(point) > 1 and change[1::2].max() > rounding:
            coupling = float(change[1::2].max() / change.max())
            self.trace.facts(DerivativeFacts).coupling[record.site.place] = coupling


def _direction(point: Array) -> Array:
    size = np.abs(point).mean() or 1.0
    return size * differences.random_like(point, np.random.RandomState(0))


def _contradiction(
    op: KeptOp, inputs: List[Any], index: int, upstream: Any, claim: Array
) -> Optional[Disagreement]:
    """Return both slopes along a random direction, if the op is smooth there and they differ."""
    point, weights = viewed(inputs[index]), viewed(upstream)
    if claim.shape != point.shape or not np.isfinite(claim).all():
        return None
    # An exact zero may come from a mask or a ReLU, and then no weight can move it.
    direction = np.where(point == 0, 0, _direction(point))

    def weighted(points: List[Array]) -> List[Array]:
        moved = ([*inputs[:index], as_tensor(x, tf.float64), *inputs[index + 1 :]] for x in points)
        return [np.array([differences.dot(weights, viewed(op.run(each)[0]))]) for each in moved]

    given = differences.dot(claim, direction)
    slack = _WRONG * float(np.linalg.norm(claim * direction))
    ahead, behind = weighted([point + sign * 1e-6 * direction for sign in (1, -1)])
    if abs((ahead - behind)[0] / 2e-6 - given) <= slack:
        return None
    estimates = differences.derivatives(weighted, point, [direction], DOUBLE)
    if not estimates or estimates[0].admits(np.array([given]), slack + estimates[0].error):
        return None
    return Disagreement(given, float(estimates[0].value[0]))
