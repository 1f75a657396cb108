"""The ops whose gradient is wrong on some release, each with the condition that it takes.

Meeting a condition is no finding. It only makes `experiments/known_gradients.py` test the gradient.
"""

from typing import Any, Callable, Dict, List, NamedTuple, Optional, Sequence, Tuple

import numpy as np

from gradwatch.shared.numeric.tolerances import Array

# This takes an op's inputs and attributes. If they meet the condition, it returns that in words.
Condition = Callable[[Sequence[Array], Dict[str, Any]], Optional[str]]
_LARGEST_MATRIX = 2048


class Suspect(NamedTuple):
    """One known fault.

    Attributes:
        name: Chooses its row of the cause `library_gradient`.
        ops: The names of the ops that show its condition, separated by spaces.
        arguments: The positions of the inputs whose gradient is wrong, or None for all.
        within: The op counts only inside a library's function or file with one of these names.
        is_second_order: Only a derivative of the op's gradient is wrong.
        rounding: The share of the gradient that rounding alone can spoil, under this condition.
    """

    name: str
    ops: str
    condition: Condition
    arguments: Optional[Tuple[int, ...]] = (0,)
    within: str = ""
    is_second_order: bool = False
    rounding: float = 0.0


def _share(met: Array, noun: str, state: str) -> Optional[str]:
    count = int(np.count_nonzero(met))
    if met.size == 1:
        return f"the {noun} is {state}" if count else None
    verb = "is" if count == 1 else "are"
    return f"{count} of {met.size} {noun}s {verb} {state}" if count else None


def zero(noun: str = "input", state: str = "exactly 0") -> Condition:
    return lambda inputs, _: _share(inputs[0] == 0, noun, state)


def tie(state: str = "equal") -> Condition:
    def condition(inputs: Sequence[Array], _: Any) -> Optional[str]:
        met = np.asarray(inputs[0] == inputs[1])
        where = f" in {np.count_nonzero(met)} of {met.size} places" if met.size > 1 else ""
        return f"its two arguments are {state}{where}" if met.any() else None

    return condition


def always(words: str) -> Condition:
    return lambda inputs, _: words


def _is_complex(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return "its inputs are complex" if inputs[0].dtype.kind == "c" else None


def _real_zero(inputs: Sequence[Array], attrs: Any) -> Optional[str]:
    return None if _is_complex(inputs, attrs) else zero("first argument")(inputs, attrs)


def _far_negative(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return _share(inputs[0] < -8, "input", "below -8")


def _large(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return _share(np.abs(inputs[0]) > 100, "input", "beyond 100 in size")


def _many_degrees(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return _share(inputs[0] > 1000, "df", "above 1000")


def _tiny_divisor(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return "hinge_softness is below 1e-4" if (np.abs(inputs[1]) < 1e-4).any() else None


def _rows_of_zeros(inputs: Sequence[Array], _: Any) -> Optional[str]:
    """Labels with any other wrong sum are left to the rule on a loss's targets."""
    return _share(~np.atleast_2d(inputs[1] != 0).any(axis=-1), "label row", "all zeros")


def _singular_values(matrices: Array) -> Optional[Array]:
    is_usable = 1 < min(matrices.shape[-2:]) <= _LARGEST_MATRIX and np.isfinite(matrices).all()
    if not is_usable or matrices.dtype.itemsize < 4 or not matrices.size:
        return None
    return np.linalg.svd(matrices, compute_uv=False)


def _repeated_singular_values(inputs: Sequence[Array], _: Any) -> Optional[str]:
    values = _singular_values(inputs[0])
    if values is None:
        return None
    # A matrix that was made orthogonal has equal singular values only up to rounding.
    gaps = -np.diff(values) <= 16 * np.finfo(values.dtype).eps * values[..., :1]
    return "its matrix has equal singular values" if gaps.any() else None


def _tiny_singular_values(inputs: Sequence[Array], _: Any) -> Optional[str]:
    values = _singular_values(inputs[0])
    if values is None or not ((values[..., 0] > 0) & (values[..., 0] < 1e-4)).any():
        return None
    return f"its matrix is tiny, with a largest singular value of {values[..., 0].min():.1g}"


def _ill_conditioned(inputs: Sequence[Array], _: Any) -> Optional[str]:
    values = _singular_values(inputs[0])
    if values is None:
        return None
    dropped = values <= values.shape[-1] * np.finfo(values.dtype).eps * values[..., :1]
    return _share(dropped, "singular value", "tiny beside the largest")


def _window_larger_than_input(inputs: Sequence[Array], attrs: Dict[str, Any]) -> Optional[str]:
    for window, length in zip(attrs["ksize"], inputs[0].shape):
        if window > length:
            return f"its window of {window} is larger than the input's side of {length}"
    return None


def _stride_larger_than_window(_: Sequence[Array], attrs: Dict[str, Any]) -> Optional[str]:
    for window, stride in zip(attrs["ksize"], attrs["strides"]):
        if stride > window + 1 and attrs["padding"] in ("SAME", b"SAME"):
            return f"it has SAME padding and a stride of {stride} for a window of {window}"
    return None


def _broadcasts(inputs: Sequence[Array], _: Any) -> Optional[str]:
    one, other = (each.shape for each in inputs)
    return None if one == other else f"it broadcasts the shapes {one} and {other}"


def _one_empty_operand(inputs: Sequence[Array], _: Any) -> Optional[str]:
    is_mixed = len({each.size == 0 for each in inputs}) == 2
    return "only one of its operands is empty" if is_mixed else None


def _takes_adjoint(_: Sequence[Array], attrs: Dict[str, Any]) -> Optional[str]:
    return "it is called with adjoint=True" if attrs.get("adjoint") else None


def _offset_at(position: int) -> Condition:
    return lambda inputs, _: "its offset k is not 0" if np.any(inputs[position]) else None


def _one_band(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return "its matrix has a single band" if inputs[0].shape[-2] == 1 else None


def _several_betas(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return f"beta has {inputs[1].size} values" if len(inputs) > 1 and inputs[1].size > 1 else None


def _crops_nearest(_: Sequence[Array], attrs: Dict[str, Any]) -> Optional[str]:
    is_nearest = attrs.get("method") in ("nearest", b"nearest")
    return "it crops by nearest pixel from boxes that depend on the weights" if is_nearest else None


def _overwritten(indices: Array) -> Optional[str]:
    lost = len(indices) - len(np.unique(indices, axis=0)) if indices.size else 0
    return f"a repeated index overwrites {lost} of {len(indices)} values" if lost else None


def _repeated_updates(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return _overwritten(inputs[1].reshape(-1, inputs[1].shape[-1])) if inputs[1].size else None


def _repeated_stitches(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return _overwritten(np.concatenate([each.ravel() for each in inputs[: len(inputs) // 2]]))


def _not_one_batch_axis(inputs: Sequence[Array], _: Any) -> Optional[str]:
    shape = inputs[0].shape
    return (
        None if len(shape) == 2 else f"its input, of shape {shape}, does not have exactly two axes"
    )


def _whole_parameters(inputs: Sequence[Array], _: Any) -> Optional[str]:
    if len(inputs) != 3:
        return None
    is_whole = (inputs[0] == np.round(inputs[0])) | (inputs[1] == np.round(inputs[1]))
    return "a parameter is a whole number" if is_whole.any() else None


def _bessel_order(inputs: Sequence[Array], _: Any) -> Optional[str]:
    return "the order depends on the weights" if len(inputs) == 2 else None


def _near_bounds(inputs: Sequence[Array], _: Any) -> Optional[str]:
    mean, deviation, low, high = inputs[2:]
    is_near = np.minimum(mean - low, high - mean) < 4 * deviation
    return "a bound lies within four standard deviations of the mean" if is_near.any() else None


_WEIGHTED_LOSS = "weighted_cross_entropy_with_logits weighted_cross_entropy_with_logits_v2"
_NUMPY_LOGADDEXP = "tensorflow:logaddexp tensorflow:logaddexp2"
_TRANSFORMS = "ImageProjectiveTransformV2 ImageProjectiveTransformV3"
BESSEL_FUNCTIONS = ("bessel_ive", "bessel_kve", "log_bessel_ive", "log_bessel_kve")
SUSPECTS = (
    # Functions that are smooth, but are made of ops that are not
    Suspect("celu", "Maximum", zero(), within="celu"),
    Suspect("keras_logaddexp", "Maximum", tie(), (0, 1), "keras:logaddexp keras:logaddexp2"),
    Suspect("tnp_logaddexp", "Maximum", tie(), (0, 1), _NUMPY_LOGADDEXP),
    Suspect("keras_fmod", "Sign", zero("dividend"), within="keras:fmod"),
    Suspect("tnp_hypot", "Maximum", tie("equal in size"), (0, 1), "tensorflow:hypot"),
    Suspect("keras_hypot", "Maximum", tie("equal in size"), (0, 1), "keras:hypot"),
    Suspect("keras_ldexp", "Equal", zero(), within="keras:ldexp"),
    Suspect("log_add_exp", "Maximum", tie(), (0, 1), "tensorflow_probability:log_add_exp"),
    Suspect("weighted_loss", "Abs", zero("logit"), within=_WEIGHTED_LOSS),
    Suspect("laplace", "Sign", zero("value", "exactly at loc"), within="laplace.py"),
    Suspect("laplace", "Abs", zero("value", "exactly at loc"), within="log_cdf_laplace"),
    Suspect(
        "extreme_value",
        "Equal",
        zero("concentration"),
        within="generalized_pareto.py gev.py gev_cdf.py",
    ),
    Suspect("continuous_bernoulli", "Equal", zero("logit"), within="continuous_bernoulli.py"),
    Suspect(
        "generalized_normal",
        "Equal",
        zero("value", "exactly at loc"),
        within="generalized_normal.py",
    ),
    # Gradient functions that are wrong at some values
    Suspect("bessel_i1", "BesselI1", zero()),
    Suspect("digamma", "Digamma", _far_negative),
    Suspect("dawsn", "Dawsn", _large),
    Suspect("student_t_df", "Rsqrt", _many_degrees, within="student_t.py:log_prob", rounding=0.1),
    Suspect("tiny_hinge", "RealDiv", _tiny_divisor, (1,), "softplus.py:_forward", rounding=0.1),
    Suspect("svd_tiny", "Svd", _tiny_singular_values, rounding=0.1),
    Suspect("zero_labels", "SoftmaxCrossEntropyWithLogits", _rows_of_zeros),
    Suspect("logdet", "LogMatrixDeterminant", _ill_conditioned, rounding=0.3),
    Suspect("xdivy", "Xdivy", _real_zero),
    Suspect("xlogy", "Xlogy Xlog1py", _real_zero),
    Suspect("cumprod", "Cumprod", zero("factor")),
    Suspect("cumprod", "Prod", zero("factor"), is_second_order=True),
    Suspect("svd", "Svd", _repeated_singular_values, rounding=0.1),
    Suspect(
        "det_second_order",
        "MatrixDeterminant LogMatrixDeterminant",
        _repeated_singular_values,
        is_second_order=True,
    ),
    Suspect("conjugate", "MulNoNan Xdivy Xlogy Xlog1py", _is_complex, None),
    Suspect(
        "betainc", "CustomGradient", _whole_parameters, (0, 1), "tensorflow_probability:betainc"
    ),
    # Gradient functions that are wrong for some shapes, indices or arguments
    Suspect("scatter_update", "TensorScatterUpdate", _repeated_updates, (2,)),
    Suspect("dynamic_stitch", "DynamicStitch", _repeated_stitches, None),
    Suspect("avg_pool", "AvgPool AvgPool3D", _window_larger_than_input),
    Suspect("pool_3d", "AvgPool3D MaxPool3D", _stride_larger_than_window),
    Suspect("atan2", "Atan2", _broadcasts, (0, 1)),
    Suspect("einsum_empty", "Einsum", _one_empty_operand, None),
    Suspect("inverse_adjoint", "MatrixInverse", _takes_adjoint),
    Suspect("diag_offset", "MatrixDiagV2 MatrixDiagPartV2", _offset_at(1)),
    Suspect("diag_offset", "MatrixSetDiagV2", _offset_at(2), (0, 1)),
    Suspect("one_band", "BandedTriangularSolve", _one_band),
    Suspect("silu_beta", "CustomGradient", _several_betas, (1,), "tensorflow:swish"),
    Suspect("crop_nearest", "CropAndResize", _crops_nearest, (1,)),
    Suspect("isotonic", "IsotonicRegression", _not_one_batch_axis),
    Suspect("pad_value", "PadV2", always("the padding value depends on the weights"), (2,)),
    *(
        Suspect(name, "CustomGradient", _bessel_order, within=f"tensorflow_probability:{name}")
        for name in BESSEL_FUNCTIONS
    ),
    Suspect("transform", _TRANSFORMS, always("the image depends on the weights")),
    Suspect("truncated_normal", "StatelessParameterizedTruncatedNormal", _near_bounds, (2, 3)),
    Suspect(
        "soft_labels",
        "SoftmaxCrossEntropyWithLogits",
        always("a gradient is differentiated by the labels"),
        (1,),
        is_second_order=True,
    ),
)


def suspects_by_op() -> Dict[str, List[Suspect]]:
    found: Dict[str, List[Suspect]] = {}
    for suspect in SUSPECTS:
        for name in suspect.ops.split():
            found.setdefault(name, []).append(suspect)
    return found
