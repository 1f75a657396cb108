"""The table of causes: everything that gradwatch can say is wrong with a training run.

A row's id is a cause, such as "before_tape", or a cause and a detail, such as "before_tape build".
A detail may be the name of an op, and `|` separates several. What a row leaves empty comes from the
next closest row, and finally from the cause's own. In a wording, `{op}` is the op at fault.

Each piece of advice either is its case's tested workaround, word for word, or has a test in which
following it repairs a script.
"""

from typing import Any, Dict, Iterable, NamedTuple, Optional

NO_GRADIENT = "no gradient"
ZERO_GRADIENT = "zero gradient"
NON_FINITE = "NaN or infinite gradient"
NO_UPDATE = "no update"
NOT_CHECKED = "not checked"


class Cause(NamedTuple):
    id: str
    wording: str = ""
    advice: Optional[str] = None
    case: Optional[str] = None
    symptom: str = ""


_ROWS = (
    # The gradient is None, for a variable or for one term of the loss.
    Cause(
        "before_tape",
        "{op} ran before the tape was opened",
        advice="Run it inside the tape, on every step.",
        case="tape/concat_outside_tape",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "before_tape computed_in_build",
        advice="Create the weights in `build`, and compute with them in `call`.",
    ),
    Cause(
        "before_tape inner_gradient",
        advice="Take the inner gradient inside the outer tape's `with` block.",
    ),
    Cause(
        "before_tape ConcatV2",
        advice="Concatenate inside the tape, on every step.",
        case="tape/concat_outside_tape",
    ),
    Cause(
        "before_tape build",
        advice="Create the weights in `build`, and concatenate them in `call`.",
        case="keras/concat_in_build",
    ),
    Cause(
        "after_tape",
        "{op} ran after the tape was closed",
        advice="Do all arithmetic on the loss inside the `with` block.",
        case="tape/op_after_tape",
        symptom=NO_GRADIENT,
    ),
    Cause("after_tape paused", "{op} ran while the tape was not recording"),
    Cause(
        "after_tape inner_gradient",
        advice="Take the inner gradient inside the outer tape's `with` block.",
    ),
    Cause(
        "unwatched",
        "it is a tensor, and the tape is not watching it",
        advice="Call `tape.watch` on the tensor before its first use. It must be a "
        "floating-point tensor: convert a NumPy array first, and compute with the "
        "result.",
        case="tape/unwatched_tensor",
        symptom=NO_GRADIENT,
    ),
    Cause("unwatched target", "it is the target itself, and the tape is not watching it"),
    Cause("unwatched late", "{op} used it before `tape.watch` was called"),
    Cause("unwatched not_trainable", "it is not trainable, so the tape does not watch it"),
    Cause("unwatched no_variables", "the tape was made with `watch_accessed_variables=False`"),
    Cause(
        "derived_source",
        "the loss is computed from the tensor that it was made from, not from it",
        advice="Compute the loss from the source itself. Or ask for the gradient of the whole "
        "tensor, and take your part of that.",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "derived_source late",
        "{op} made it after the forward pass, so the loss does not depend on it",
    ),
    Cause(
        "replaced_variable",
        "{op} made a tensor, which took the variable's place",
        advice="Update the variable in place with `assign`, `assign_add` or `assign_sub`.",
        case="tape/variable_replaced_by_tensor",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "replaced_variable rebound",
        "this line makes a new tensor, and leaves the variable as it was",
    ),
    Cause(
        "detour",
        "its value left TensorFlow here, and came back as a constant",
        advice="Write every step from the variables to the loss with TensorFlow ops.",
        case="tape/numpy_detour",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "detour predict",
        advice="Call the model itself, as `model(x)`, inside the tape.",
        case="tape/predict_inside_tape",
    ),
    Cause(
        "detour tf.numpy_function",
        advice="Wrap the call in `tf.custom_gradient`, and supply the derivative yourself. In "
        "a `tf.function` the result has no shape: give it one with `tf.ensure_shape` "
        "before a layer reads it.",
        case="function/numpy_function_no_gradient",
    ),
    Cause(
        "no_derivative",
        "{op} has no derivative",
        advice="Use a smooth function in its place on the path to the loss, or a "
        "straight-through estimator.",
        case="keras/round_in_loss",
        symptom=NO_GRADIENT,
    ),
    Cause("no_derivative backward", "{name} has no derivative"),
    Cause("no_derivative dtype", "{op} returns {dtype}, which has no derivative"),
    Cause(
        "no_derivative StopGradient",
        "every path from it to the loss goes through tf.stop_gradient",
        advice="Freeze the layers before the `stop_gradient` with `trainable=False`.",
        case="keras/stop_gradient_blocks_layer",
    ),
    Cause(
        "no_derivative ArgMax|ArgMin",
        advice="Compute the loss from the softmax of the logits, and keep `argmax` for metrics.",
        case="keras/argmax_in_loss",
    ),
    Cause(
        "no_derivative Cast",
        advice="Keep a float path to the loss, and add the cast's effect under `tf.stop_gradient`.",
        case="tape/integer_cast",
    ),
    Cause(
        "no_derivative Round|Rint|Floor|Ceil",
        advice="Round on the forward pass only: add the rounding error as a constant.",
        case="keras/round_in_loss",
    ),
    Cause(
        "no_derivative FusedBatchNormV3",
        advice="Use `tf.nn.batch_normalization`, which is made of ordinary ops.",
        case="ops/fused_batch_norm_statistics",
    ),
    Cause(
        "no_derivative HSVToRGB",
        advice="Write the conversion with ordinary arithmetic.",
        case="ops/hsv_to_rgb_no_gradient",
    ),
    Cause(
        "no_derivative PyFunc|PyFuncStateless",
        advice="Wrap the call in `tf.custom_gradient`, and supply the derivative yourself. In "
        "a `tf.function` the result has no shape: give it one with `tf.ensure_shape` "
        "before a layer reads it.",
        case="function/numpy_function_no_gradient",
    ),
    Cause(
        "no_derivative ResizeBilinearGrad",
        advice="Resize by multiplying with a constant matrix, one for each axis that changes. "
        "Resizing is linear, so resizing an identity matrix along one axis gives that "
        "matrix.",
        case="ops/resize_second_order",
    ),
    Cause(
        "integer_variable",
        "its dtype is {dtype}, which has no gradient",
        advice="Give the variable a floating-point initial value or `dtype`.",
        case="tape/integer_variable",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "assign",
        "its value was assigned to a variable, and assignment has no gradient",
        advice="Compute the loss from the new value as a tensor, and assign it afterwards.",
        case="tape/assign_cuts_path",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "assign ResourceStridedSliceAssign",
        advice="Build a new tensor from the pieces inside the tape, with `tf.concat` or "
        "`tf.stack`.",
        case="tape/slice_assignment",
    ),
    Cause(
        "new_variable",
        "its value was put into a new tf.Variable, which gradients do not flow through",
        advice="Leave intermediate results as tensors; the tape follows them without help.",
        case="tape/rewrapped_in_variable",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "unused",
        "the loss never uses it",
        advice="Use it in computing the loss. If it is not meant to train, leave it out of the"
        " list passed to `tape.gradient`.",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "unused dropped",
        "it is used here, and the result is thrown away",
        advice="Pass this line's result on, so that it reaches the loss.",
    ),
    Cause(
        "unused here",
        advice="Replace `None` with zeros, once you are sure that the loss should ignore the "
        "variable.",
        case="tape/unused_variable",
    ),
    Cause(
        "no_targets",
        "fit got no targets; each batch must be a tuple (inputs, targets)",
        advice="Yield `(inputs, targets)` tuples. The inputs may be a dict, and the targets "
        "one-hot.",
        case="data/targets_in_dict",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "unregistered_gradient",
        "{name} has no registered gradient",
        advice="Compute the same result with ops that have gradients.",
        case="ops/rfft3d_no_gradient",
        symptom=NO_GRADIENT,
    ),
    Cause(
        "unregistered_gradient AdjustContrastv2",
        advice="Scale each pixel's distance from its channel's mean with ordinary arithmetic.",
        case="ops/adjust_contrast_no_gradient",
    ),
    Cause(
        "unregistered_gradient AdjustSaturation",
        advice="Scale each channel's distance from the brightest one with ordinary arithmetic.",
        case="ops/adjust_saturation_no_gradient",
    ),
    Cause(
        "unregistered_gradient DepthwiseConv2dNativeBackpropInput",
        advice="Use an ordinary convolution whose kernel is diagonal in the channels.",
        case="ops/depthwise_conv_second_order",
    ),
    Cause(
        "unregistered_gradient Eig",
        advice="Hold the eigenvectors V constant, and read the eigenvalues off inv(V) @ A @ V."
        " This gives the exact first derivative of eigenvalues that do not repeat.",
        case="ops/eig_no_gradient",
    ),
    Cause(
        "unregistered_gradient RFFT3D",
        advice="Apply `rfft2d` to the last two axes, then a complex `fft` to the remaining one.",
        case="ops/rfft3d_no_gradient",
    ),
    Cause(
        "unregistered_gradient ResizeBilinearGrad",
        advice="Resize by multiplying with a constant matrix, one for each axis that changes. "
        "Resizing is linear, so resizing an identity matrix along one axis gives that "
        "matrix.",
        case="ops/resize_second_order",
    ),
    Cause(
        "unregistered_gradient SoftsignGrad",
        advice="Write softsign as `x / (1 + tf.abs(x))`.",
        case="ops/softsign_second_order",
    ),
    Cause(
        "unregistered_gradient SparseReduceMax",
        advice="Take a segment maximum of the values, with their row indices as segments. The "
        "rows must be in order, and empty rows at the end are left out of the result.",
        case="ops/sparse_reduce_max_no_gradient",
    ),
    Cause(
        "unregistered_gradient TensorScatterMax",
        advice="Scatter the updates into a copy, then take `tf.maximum` with the original. "
        "This needs indices that do not repeat.",
        case="ops/scatter_max_no_gradient",
    ),
    Cause("backward_error", "the backward step of {op} raised {error}", symptom=NO_GRADIENT),
    Cause(
        "backward_error MatrixDeterminant",
        advice="Write the determinant of a small matrix as sums and products.",
        case="numeric/det_singular_matrix",
    ),
    # The gradient is all zeros.
    Cause("zero_gradient", "the backward step of {op} makes it zero", symptom=ZERO_GRADIENT),
    Cause(
        "zero_gradient one_unit",
        "{op} is taken over one unit, so its result is a constant",
        advice="Use a sigmoid for one unit, or give the softmax a unit for each class.",
    ),
    Cause(
        "zero_gradient flat",
        "the slope of {op} is zero everywhere",
        advice="Use a smooth function such as tanh in its place, or a straight-through estimator.",
    ),
    Cause(
        "zero_gradient clipped",
        "every value that reaches {op} is outside its range",
        advice="Scale the values into the range before clipping, or squash them with a sigmoid.",
    ),
    Cause(
        "zero_gradient dead",
        "no unit of {op} is active for any example",
        advice="Use a leaky ReLU or no activation here, or start the bias at or above zero.",
    ),
    Cause(
        "zero_gradient straight",
        "{op} is piecewise linear, so its second derivative is zero",
        advice="Use a smooth activation, such as tanh.",
    ),
    Cause(
        "zero_gradient saturated",
        "{op} is saturated: its inputs are so large that its slope has vanished",
        advice="Scale the inputs and the initial weights, so that it sees values near 1.",
    ),
    Cause(
        "zero_gradient underflow",
        "the backward step of {op} underflows in float16",
        advice="Scale the loss up before the backward pass, as LossScaleOptimizer does.",
    ),
    Cause(
        "zero_gradient zero_weights",
        "these weights start at zero, and each one's gradient is multiplied by another of them",
        advice="Start the weights at small random values.",
    ),
    Cause(
        "zero_gradient zero_factor",
        "{op} multiplies it by zero",
        advice="Give that factor a value other than zero.",
    ),
    Cause("zero_gradient unselected", "{op} selects none of its values for the loss"),
    Cause(
        "zero_gradient cancelled",
        advice="Remove this op, or give it more than one value to work on.",
    ),
    # A loss, a gradient or a weight is NaN or infinite.
    Cause(
        "non_finite",
        "the backward step of {op} is the first to give NaN or infinity",
        symptom=NON_FINITE,
    ),
    Cause(
        "non_finite forward", "in the forward pass, {op} is the first op to give NaN or infinity"
    ),
    Cause("non_finite too_large", "in the forward pass, {op} got a number too large for float16"),
    Cause(
        "non_finite constant",
        "in the forward pass, {op} got a constant that is NaN or infinite",
        advice="Use a large finite number in place of infinity.",
    ),
    Cause(
        "non_finite data",
        "the data has NaN or infinite values before the forward pass begins",
        advice="Drop or fill the values that are not finite before training.",
    ),
    Cause(
        "non_finite diverged",
        "training diverged, and a weight reached {largest:.1e}",
        advice="Lower the learning rate, or scale the inputs to about 1.",
    ),
    Cause(
        "non_finite weight",
        "a weight is NaN or infinite, although every gradient seen before it was finite",
    ),
    Cause(
        "non_finite last_update", "it was finite at first, and an update made it NaN or infinite"
    ),
    Cause(
        "non_finite statistic",
        "no gradient trains it, and a value that was assigned to it, as a moving "
        "statistic is, was NaN or infinite",
    ),
    Cause(
        "non_finite fixed_scale",
        "the scaled gradient overflows at every step, and the loss scale never falls",
        advice="Use a smaller loss scale, or a dynamic one.",
    ),
    Cause(
        "non_finite tolerated",
        "a scaled gradient overflowed, as it does until the loss scale has fallen",
    ),
    Cause(
        "non_finite logarithm",
        advice="Keep the logarithm's argument above zero with tf.clip_by_value, or compute the"
        " loss from logits.",
    ),
    Cause(
        "non_finite division",
        advice="Add a small epsilon to the divisor, or use tf.math.divide_no_nan.",
    ),
    Cause(
        "non_finite domain",
        advice="Clip the argument to a range that lies strictly inside the op's domain.",
    ),
    Cause(
        "non_finite empty",
        advice="The mean of nothing is NaN. Divide the sum by the count with "
        "tf.math.divide_no_nan.",
    ),
    Cause(
        "non_finite overflow",
        advice="Make the argument smaller, or use a stable form such as tf.nn.softplus, "
        "tf.nn.softmax or tf.reduce_logsumexp.",
    ),
    Cause(
        "non_finite float16",
        advice="float16 ends at 65504. Use a smaller number, or do this part in float32.",
    ),
    Cause(
        "non_finite Cumprod",
        advice="Build the running products by multiplying one element at a time.",
        case="numeric/cumprod_with_zero",
    ),
    Cause(
        "non_finite Sqrt",
        advice="Add a small epsilon under the square root. Work in float32 or float64: in "
        "float16, this epsilon rounds to 0.",
        case="numeric/sqrt_at_zero",
    ),
    Cause(
        "non_finite tf.clip_by_norm",
        advice="Clip by hand, and apply the limit to the squared norm before taking its root.",
        case="numeric/clip_by_norm_at_zero",
    ),
    Cause(
        "non_finite tf.image.ssim_multiscale",
        advice="Find the images that score 0 first, swap in their targets, and mask their "
        "scores. Treat each colour channel as an image. Masked images need another loss"
        " term to learn from.",
        case="numeric/ms_ssim_negated_image",
    ),
    Cause(
        "non_finite tf.norm",
        advice="Write the norm yourself, in float32 or float64, with a small epsilon under the"
        " root.",
        case="numeric/norm_at_zero",
    ),
    Cause(
        "non_finite where",
        advice="Give the risky branch a harmless input, with a second `tf.where`, where it is "
        "not used.",
        case="numeric/where_unselected_branch",
    ),
    # A weight that the loss depends on never moves.
    Cause("untracked", "{model}.trainable_variables does not list it", symptom=NO_UPDATE),
    Cause(
        "untracked variable",
        advice="Create it with `self.add_weight`, in a layer of the model.",
        case="keras/tf_variable_attribute",
    ),
    Cause(
        "untracked layer",
        advice="Store the layer in an attribute of the model, or in a list there.",
    ),
    Cause(
        "untracked Lambda",
        advice="Subclass `Layer` and create the variable with `add_weight`.",
        case="keras/variable_in_lambda",
    ),
    Cause(
        "untracked in_list",
        advice="Create each variable with `add_weight`, which registers it wherever it is stored.",
        case="keras/appended_variable_untracked",
    ),
    Cause(
        "untracked in_module",
        advice="Ask the module itself for its variables, and train them in a custom step.",
        case="keras/layer_ignores_tf_module",
    ),
    Cause(
        "untracked module",
        advice="Derive the container from `keras.layers.Layer` instead of `tf.Module`. Create "
        "its own variables with `add_weight`: a Keras 3 layer does not list a "
        "`tf.Variable`.",
        case="keras/tf_module_ignores_layers",
    ),
    Cause(
        "made_anew",
        "it is created again at every step, so what it learns is lost",
        advice="Create it once, in `__init__` or before the loop.",
        symptom=NO_UPDATE,
    ),
    Cause(
        "frozen",
        "it is frozen",
        advice="Set `trainable = True` on what should learn, and then compile.",
        symptom=NO_UPDATE,
    ),
    Cause("frozen all", "it is frozen, as is every weight"),
    Cause(
        "frozen still",
        "it is made trainable here, and is still frozen when the model trains",
        advice="Make the model around it trainable too, and then compile again.",
    ),
    Cause(
        "frozen random",
        "it is frozen with its random initial values, as are {frozen:,} of the model's "
        "{total:,} parameters, and nothing was loaded into them",
        advice="Load trained weights into these layers, or set `trainable = True` on them and "
        "then compile.",
    ),
    Cause(
        "left_out",
        "the loss depends on it, but it is not in the list passed to `tape.gradient`",
        advice="Add it to the list passed to `tape.gradient`, and to what the optimizer updates.",
        symptom=NO_UPDATE,
    ),
    Cause(
        "no_sources",
        "the list of variables passed to `tape.gradient` is empty",
        advice="Read `trainable_variables` after the model's first call, which builds it.",
        symptom=NO_UPDATE,
    ),
    Cause(
        "not_applied",
        "it has a gradient, but is not among the pairs passed to the optimizer",
        advice="Zip the gradients with the same list of variables that they were computed for.",
        symptom=NO_UPDATE,
    ),
    Cause(
        "not_applied never",
        "its gradient is computed, but no line passes it to the optimizer",
        advice="Call `optimizer.apply_gradients(zip(gradients, variables))`.",
    ),
    Cause(
        "mixed_up",
        "it is given another variable's gradient, because the two lists are in different orders",
        advice="Zip the gradients with the same list of variables that they were computed for.",
        symptom="wrong update",
    ),
    Cause(
        "vanishing_update",
        "the updates change no weight at all, at a learning rate of {rate:g}",
        advice="Raise the learning rate.",
        symptom=NO_UPDATE,
    ),
    Cause(
        "traced_once",
        "`{name}` is a Python value, so a graph tests this once, while it is traced, "
        "and takes the same branch at every step",
        advice="Keep that state in a tf.Variable, so that the graph tests it at every step.",
        symptom=NO_UPDATE,
    ),
    # Tracing could not establish the cause, or did not see all that it has to check.
    Cause("cannot_tell", "cannot tell: none of the ops that ran explains it", symptom=NOT_CHECKED),
    Cause(
        "cannot_tell branch",
        "cannot tell: run eagerly, a tf.function skipped a branch, for which a graph "
        "would give zeros",
    ),
    Cause(
        "cannot_tell older_tensor",
        "cannot tell: the loss does not use it, unless through a tensor that was made "
        "before tracing began",
    ),
    Cause("cannot_tell older_loss", "cannot tell: the loss was computed before tracing began"),
    Cause("cannot_tell backward", "cannot tell: no single op's backward step went wrong"),
    Cause(
        "cannot_tell untraced",
        "cannot tell: the gradient was taken in a graph, or on a tape that was opened "
        "before tracing began",
    ),
    Cause(
        "cannot_tell graph_only",
        "cannot tell: it happens only in graph mode, which cannot be traced",
    ),
    Cause(
        "cannot_tell no_replay",
        "cannot tell: the step did not fail again when it was run a second time under tracing",
    ),
    Cause("cannot_tell no_gradient", "no gradient was seen, so nothing was checked"),
    Cause(
        "cannot_tell waiting",
        "this optimizer had not stepped when tracing ended, so the weights"
        " that it trains were not checked; --steps N goes further",
    ),
    Cause(
        "cannot_tell no_movement",
        "no weight moved in the steps that were seen; --steps N goes further",
    ),
    Cause(
        "cannot_tell no_usable_gradient",
        "no weight got a finite gradient other than zero in the steps that were seen",
    ),
    Cause(
        "cannot_tell later",
        "the loss depends on it, and it was not trained in the steps that "
        "were seen, but training code that has not run yet may train it; --steps N goes"
        " further",
    ),
    Cause(
        "cannot_tell thread",
        "cannot tell: the thread ended with {error}, so the rest of its work was not checked",
        symptom="error in a thread",
    ),
    Cause(
        "cannot_tell tracing_failed",
        "the script runs as written, but fails when it runs eagerly for tracing, so only the "
        "values of its gradients were checked, and not whether each weight is trained. "
        "Run eagerly, it {error}",
    ),
    Cause(
        "cannot_tell graphs",
        "the script trains in graphs that cannot be traced, so only the "
        "values of its gradients were checked, and not whether each weight is trained",
    ),
    Cause(
        "cannot_tell timeout",
        "the script {detail} before the steps were seen; give it longer with --timeout",
    ),
    # These only link a case: to a difference that `compare` finds, or to a call that `why` sees.
    Cause(
        "loss no_draws",
        advice="Freeze the base with `trainable = False`, and leave `training` out of its call.",
        case="keras3/training_false_leaks",
    ),
    Cause(
        "loss unmasked",
        advice="Set `supports_masking = True` on each recurrent layer that returns sequences.",
        case="rnn/stacked_layers_lose_mask",
    ),
    Cause(
        "update repeated_ids",
        advice="Subclass the optimizer, and make the gradient dense in `update_step`.",
        case="sparse/optimizer_repeated_ids",
    ),
    Cause(
        "uses tf.math.xdivy x=zero",
        advice="Divide as usual, and replace the denominator only where both arguments are 0.",
        case="numeric/xdivy_at_zero",
    ),
    Cause(
        "uses tf.math.xlogy x=zero",
        advice="Multiply by the logarithm yourself, and replace y only where both arguments are 0.",
        case="numeric/xlogy_at_zero",
    ),
)
CAUSES: Dict[str, Cause] = {
    f"{cause} {detail}".strip(): row
    for row in _ROWS
    for cause, _, details in [row.id.partition(" ")]
    for detail in details.split("|")
}


def look_up(cause: str, details: Iterable[str] = ()) -> Cause:
    """Return a row with each field from the closest row that has it. The first detail is closest.

    Raises:
        KeyError: If the table has no row for the cause.
    """
    ids = (f"{cause} {detail}" for detail in details)
    rows = [*(CAUSES[each] for each in ids if each in CAUSES), CAUSES[cause]]
    fields: Any = (next(filter(None, column), column[-1]) for column in zip(*rows))
    return Cause(*fields)._replace(id=cause)
