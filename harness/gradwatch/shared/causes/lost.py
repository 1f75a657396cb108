"""A gradient that is None, for a variable or for one term of the loss."""

from gradwatch.shared.causes.row import NO_GRADIENT, Cause

ROWS = (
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
        "no_derivative MatrixDiagV3",
        "{op} has no derivative by its padding_value",
        advice="Fill a matrix with the value, and put the diagonal in with `tf.linalg.set_diag`.",
        case="ops/diag_padding_no_gradient",
    ),
    Cause(
        "no_derivative Betainc",
        "{op} has no derivative by a or b",
        advice="Wrap the call in `tf.custom_gradient`, and take central differences in float64.",
        case="ops/betainc_parameters_no_gradient",
    ),
    Cause(
        "no_derivative Zeta",
        "{op} has no derivative by x",
        advice="Add up the first terms of the series yourself, and estimate the rest by an "
        "integral.",
        case="ops/zeta_exponent_no_gradient",
    ),
    Cause(
        "no_derivative OneHot",
        advice="Scale and shift a plain one-hot tensor: `off + (on - off) * tf.one_hot(indices, "
        "depth)`.",
        case="ops/one_hot_values_no_gradient",
    ),
    Cause(
        "no_derivative Range|RaggedRange",
        advice="Scale and shift a range of a fixed length: `start + delta * tf.range(length)`.",
        case="ops/range_no_gradient",
    ),
    Cause(
        "no_derivative SparseConcat",
        advice="Concatenate the values' positions in place of the values, and gather the values by"
        " them.",
        case="sparse/concat_no_gradient",
    ),
    Cause(
        "no_derivative negative_binomial_cdf",
        "NegativeBinomial's cdf has no derivative by total_count",
        advice="Add up `prob` over the outcomes from 0 to x.",
        case="tfp/negative_binomial_cdf_count",
    ),
    Cause(
        "no_derivative keras_elu",
        "it equals 1, and Keras's elu then leaves it out",
        advice="Multiply by alpha yourself: `tf.where(x > 0, x, alpha * tf.nn.elu(x))`.",
        case="numeric/keras_elu_trainable_alpha",
    ),
    Cause(
        "no_derivative PyFunc|PyFuncStateless",
        advice="Wrap the call in `tf.custom_gradient`, and supply the derivative yourself. In "
        "a `tf.function` the result has no shape: give it one with `tf.ensure_shape` "
        "before a layer reads it.",
        case="function/numpy_function_no_gradient",
    ),
    Cause(
        "no_derivative ResizeBicubic",
        "{op} has no derivative for a bicubic resize in half precision",
        advice="Cast the image to float32 first. Give a Keras layer that resizes "
        '`dtype="float32"`.',
        case="ops/bicubic_resize_half_precision",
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
)
