"""The catalogue case that matches a finding, and its workaround."""

import ast
import glob
import os
import re
from typing import Optional

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_FOLDERS = (os.path.join(_PACKAGE, "shipped", "cases"), os.path.join(_PACKAGE, "..", "..", "cases"))

# By cause, then by a detail such as the op. The empty detail is the cause's general case.
MATCHING_CASES = {
    "before_tape": {"": "tape/concat_outside_tape", "build": "keras/concat_in_build"},
    "after_tape": {"": "tape/op_after_tape"},
    "unwatched": {"": "tape/unwatched_tensor"},
    "replaced_variable": {"": "tape/variable_replaced_by_tensor"},
    "detour": {
        "": "tape/numpy_detour",
        "predict": "tape/predict_inside_tape",
        "tf.numpy_function": "function/numpy_function_no_gradient",
    },
    "no_derivative": {
        "": "keras/round_in_loss",
        "ArgMax": "keras/argmax_in_loss",
        "ArgMin": "keras/argmax_in_loss",
        "Cast": "tape/integer_cast",
        "StopGradient": "keras/stop_gradient_blocks_layer",
        "PyFunc": "function/numpy_function_no_gradient",
        "PyFuncStateless": "function/numpy_function_no_gradient",
        "HSVToRGB": "ops/hsv_to_rgb_no_gradient",
        "FusedBatchNormV3": "ops/fused_batch_norm_statistics",
        "ResizeBilinearGrad": "ops/resize_second_order",
    },
    "integer_variable": {"": "tape/integer_variable"},
    "assign": {"": "tape/assign_cuts_path", "ResourceStridedSliceAssign": "tape/slice_assignment"},
    "new_variable": {"": "tape/rewrapped_in_variable"},
    "unused": {"": "tape/unused_variable"},
    "no_targets": {"": "data/targets_in_dict"},
    "non_finite": {
        "where": "numeric/where_unselected_branch",
        "tf.norm": "numeric/norm_at_zero",
        "tf.image.ssim_multiscale": "numeric/ms_ssim_negated_image",
        "Sqrt": "numeric/sqrt_at_zero",
        "Cumprod": "numeric/cumprod_with_zero",
    },
    "unregistered_gradient": {"": "ops/rfft3d_no_gradient"},
    "backward_error": {"MatrixDeterminant": "numeric/det_singular_matrix"},
}
# These cases word their fix for certain ops. For any other, this says the same in general terms.
_REWORDED = {
    "tape/concat_outside_tape": (["ConcatV2"], "Run it inside the tape, on every step."),
    "keras/concat_in_build": (
        ["ConcatV2"],
        "Create the weights in `build`, and compute with them in `call`.",
    ),
    "keras/round_in_loss": (
        ["Round", "Rint", "Floor", "Ceil"],
        "Use a smooth stand-in on the way to the loss, or a straight-through estimator.",
    ),
    "ops/rfft3d_no_gradient": (["RFFT3D"], "Compute the same result with ops that have gradients."),
}


def matching_case(cause: str, *details: str) -> Optional[str]:
    """The first detail that has a case of its own decides."""
    if cause == "unregistered_gradient":
        listed = re.compile(rf"LookupError: [^\n]*\b{re.escape(details[-1])}\b")
        for path in sorted(glob.glob(os.path.join(glob.escape(_folder()), "ops", "*.py"))):
            case_id = "ops/" + os.path.basename(path)[: -len(".py")]
            if listed.search(_source(case_id)):
                return case_id
    cases = MATCHING_CASES.get(cause, {})
    return next((cases[detail] for detail in details if detail and detail in cases), cases.get(""))


def workaround(case_id: str, op: str) -> Optional[str]:
    if case_id in _REWORDED and op not in _REWORDED[case_id][0]:
        return _REWORDED[case_id][1]
    for node in ast.parse(_source(case_id)).body:
        if isinstance(node, ast.FunctionDef) and node.name.partition("_")[0] == "fix":
            return " ".join((ast.get_docstring(node) or "").split())
    return None


def _folder() -> str:
    return next(filter(os.path.isdir, _FOLDERS), _FOLDERS[0])


def _source(case_id: str) -> str:
    try:
        with open(os.path.join(_folder(), case_id + ".py"), encoding="utf-8") as stream:
            return stream.read()
    except OSError:
        return ""
