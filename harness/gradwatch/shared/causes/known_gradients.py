"""Gradients that TensorFlow, Keras or TensorFlow Probability get wrong."""

from gradwatch.shared.causes.row import (
    NO_GRADIENT,
    RATE_FAULTS,
    WRONG_GRADIENT,
    ZERO_GRADIENT,
    Cause,
)


def _fault(suspect: str, subject: str, case: str, advice: str) -> Cause:
    wording = f"{{condition}}, and there the gradient of {subject} is wrong: {{effect}}"
    return Cause(f"library_gradient {suspect}", wording, advice, case)


ROWS = (
    Cause(
        "library_gradient",
        "{condition}, and there the gradient of {op} is wrong: {effect}",
        symptom=WRONG_GRADIENT,
        explains=("zero_gradient", "no_derivative", "wrong_gradient", *RATE_FAULTS),
    ),
    _fault(
        "celu",
        "Keras's celu",
        "numeric/keras_celu_at_zero",
        "Use `elu`, which is the same function once it is scaled by alpha.",
    ),
    _fault(
        "keras_logaddexp",
        "Keras's logaddexp",
        "numeric/keras_logaddexp_equal_inputs",
        "Stack the two arguments and use `tf.reduce_logsumexp`.",
    ),
    _fault(
        "tnp_hypot",
        "hypot",
        "numeric/tnp_hypot",
        "Take the square root of the summed squares, if they cannot overflow.",
    ),
    _fault(
        "weighted_loss",
        "weighted_cross_entropy_with_logits",
        "numeric/weighted_cross_entropy_at_zero",
        "Write the loss with `tf.nn.softplus`, which does not overflow either.",
    ),
    _fault(
        "laplace",
        "Laplace's cdf",
        "tfp/laplace_cdf_at_loc",
        "Write the two sides yourself, and choose between them with `tf.where`.",
    ),
    _fault(
        "extreme_value",
        "this distribution",
        "tfp/extreme_value_zero_concentration",
        "Start slightly away from zero. A start as close as this one needs float64.",
    ),
    _fault(
        "continuous_bernoulli",
        "ContinuousBernoulli",
        "tfp/continuous_bernoulli_quantile_at_zero",
        "Start slightly away from zero. A start as close as this one needs float64.",
    ),
    _fault(
        "xdivy",
        "xdivy",
        "numeric/xdivy_at_zero",
        "Divide as usual, and replace the denominator only where both arguments are 0.",
    ),
    _fault(
        "xlogy",
        "xlogy or xlog1py",
        "numeric/xlogy_at_zero",
        "Multiply by the logarithm yourself, and replace y only where both arguments are 0.",
    ),
    _fault(
        "cumprod",
        "{op}",
        "numeric/cumprod_with_zero",
        "Build the running products by multiplying one element at a time.",
    ),
    _fault(
        "svd",
        "the SVD in {op}",
        "numeric/svd_repeated_singular_values",
        "Compute U @ transpose(V) by Newton's iteration, which needs no SVD. This "
        "covers losses on that product, for an invertible square matrix. Allow a step "
        "for each factor of 2 between 1 and the farthest singular value, and six more.",
    ),
    _fault(
        "det_second_order",
        "the determinant's gradient",
        "numeric/det_second_derivative",
        "For real invertible matrices, supply the gradient: det(a) times inv(a) transposed.",
    ),
    _fault(
        "conjugate",
        "{op}",
        "numeric/multiply_no_nan_complex",
        "Use the plain operator, after `tf.where` has replaced the values that are to be ignored.",
    ),
    _fault(
        "betainc",
        "betainc",
        "tfp/betainc_integer_parameters",
        "Work in float64, and add 1e-7 to both parameters.",
    ),
    _fault(
        "scatter_update",
        "tf.tensor_scatter_nd_update",
        "ops/scatter_update_duplicate_indices",
        "Keep only the last update for each index before you scatter.",
    ),
    _fault(
        "dynamic_stitch",
        "tf.dynamic_stitch",
        "ops/dynamic_stitch_duplicate_indices",
        "Leave out the values that would be overwritten, so that no index repeats.",
    ),
    _fault(
        "isotonic",
        "tf.nn.isotonic_regression",
        "ops/isotonic_regression_1d",
        "Give the input exactly one batch axis: add one to a vector, or merge several.",
    ),
    _fault(
        "pad_value",
        "tf.pad",
        "ops/pad_value_no_gradient",
        "Pad with zeros, and add the value times a mask of the padding.",
    ),
    _fault(
        "transform",
        "an affine or projective transform",
        "ops/affine_transform_image_gradient",
        "For a zoom or a shift, use `tf.image.crop_and_resize`.",
    ),
    _fault(
        "truncated_normal",
        "a truncated normal sample",
        "ops/truncated_normal_ignores_bounds",
        "Draw from a standard normal between standardized bounds, then scale and shift.",
    ),
    _fault(
        "soft_labels",
        "softmax cross-entropy",
        "numeric/cross_entropy_labels_second_order",
        "Write the loss with `tf.nn.log_softmax`.",
    ),
    _fault(
        "tnp_logaddexp",
        "logaddexp",
        "numeric/tnp_logaddexp",
        "Stack the two arguments, broadcast to one shape, and use `tf.reduce_logsumexp`.",
    ),
    _fault(
        "keras_fmod",
        "Keras's fmod",
        "numeric/keras_fmod_at_zero",
        "Subtract the whole multiples yourself: `x - y * "
        "tf.stop_gradient(keras.ops.trunc(x / y))`.",
    ),
    _fault(
        "generalized_normal",
        "GeneralizedNormal's cdf",
        "tfp/generalized_normal_cdf_at_loc",
        "Where x equals loc, use the tangent: 0.5 + (x - loc) times the density at loc.",
    ),
    _fault(
        "bessel_i1",
        "bessel_i1",
        "numeric/bessel_i1_at_zero",
        "Use the scaled function: `tf.math.bessel_i1e(x) * tf.exp(tf.abs(x))`.",
    ),
    _fault(
        "logdet",
        "the log-determinant",
        "numeric/logdet_ill_conditioned",
        "For a positive definite matrix, take twice the sum of the logs of Cholesky's diagonal.",
    ),
    _fault(
        "avg_pool",
        "average pooling",
        "ops/avg_pool_window_larger_than_input",
        "Pad with zeros and pool with `VALID`, then divide by the same pooling of ones.",
    ),
    _fault(
        "crop_nearest",
        "tf.image.crop_and_resize",
        "ops/crop_and_resize_nearest_boxes",
        'Use `method="bilinear"` for boxes that are trained, and `tf.stop_gradient` on any others.',
    ),
    _fault(
        "digamma",
        "digamma",
        "numeric/digamma_negative_float32",
        "Cast the argument to float64.",
    ),
    _fault(
        "dawsn",
        "dawsn",
        "numeric/dawsn_large_input",
        "Cast the argument to float64.",
    ),
    _fault(
        "svd_tiny",
        "the SVD in {op}",
        "numeric/svd_tiny_matrix",
        "Divide the matrix by its largest entry first, and scale the singular values back.",
    ),
    _fault(
        "zero_labels",
        "softmax cross-entropy",
        "numeric/cross_entropy_unnormalized_labels",
        "Write the loss with `tf.nn.log_softmax`, which is right for any labels.",
    ),
    _fault(
        "pool_3d",
        "3-D pooling",
        "ops/pool3d_stride_larger_than_window",
        "Use `VALID` padding, with which both kernels start at the first entry.",
    ),
    _fault(
        "one_band",
        "banded_triangular_solve",
        "ops/banded_solve_one_band",
        "One band is a diagonal matrix, so divide by it.",
    ),
    _fault(
        "silu_beta",
        "tf.nn.silu",
        "ops/silu_beta_per_channel",
        "Write it as `x * tf.sigmoid(beta * x)`.",
    ),
    _fault(
        "keras_hypot",
        "Keras's hypot",
        "numeric/keras_hypot_equal_inputs",
        "Take the magnitude of a complex number: `tf.abs(tf.complex(x, y))`.",
    ),
    _fault(
        "keras_ldexp",
        "Keras's ldexp",
        "numeric/keras_ldexp_at_zero",
        "Multiply by the power of two yourself.",
    ),
    _fault(
        "log_add_exp",
        "log_add_exp",
        "tfp/log_add_exp_equal_inputs",
        "Stack the two arguments and use `tf.reduce_logsumexp`.",
    ),
    _fault(
        "student_t_df",
        "StudentT's log_prob",
        "tfp/student_t_large_df",
        "Build the distribution in float64.",
    ),
    _fault(
        "tiny_hinge",
        "the Softplus bijector",
        "tfp/softplus_tiny_hinge_softness",
        "Cast the input and `hinge_softness` to float64.",
    ),
    _fault(
        "atan2",
        "atan2",
        "ops/atan2_broadcast",
        "Broadcast the arguments yourself, by adding `tf.zeros_like` of the other one to each.",
    ),
    _fault(
        "einsum_empty",
        "tf.einsum",
        "ops/einsum_empty_axis_mismatch",
        "Write `...` for the axes that are to be broadcast.",
    ),
    _fault(
        "inverse_adjoint",
        "tf.linalg.inv",
        "ops/inverse_adjoint",
        "Take the adjoint yourself, with `tf.linalg.adjoint`, and invert that.",
    ),
    _fault(
        "diag_offset",
        "{op}",
        "ops/raw_diag_ignores_offset",
        "Work on the main diagonal, and shift the matrix with `tf.pad` or a slice.",
    ),
    _fault(
        "bessel_ive|bessel_kve|log_bessel_ive|log_bessel_kve",
        "the Bessel function",
        "tfp/bessel_order_no_gradient",
        "Supply the order's gradient by a central difference in float64, with "
        "`tf.custom_gradient`.",
    ),
    Cause(
        "own_sample",
        "log_prob is taken of the distribution's own sample, which moves with the mean, so the "
        "mean's gradient cancels; with the sample held fixed, it would reach {score:.3g}",
        advice="Put `tf.stop_gradient` around the sample.",
        case="tfp/log_prob_of_own_sample",
        symptom=ZERO_GRADIENT,
        explains=("zero_gradient",),
    ),
    Cause(
        "unlisted_template",
        "real_nvp_default_template hides it from trainable_variables, so the step never asks for "
        "its gradient",
        advice="Write the shift and log-scale network as a callable `tf.Module` of `tf.Variable`s.",
        case="tfp/realnvp_template_no_variables",
        symptom=NO_GRADIENT,
        explains=("no_sources", "left_out", "untracked"),
    ),
)
