"""A gradient that is all zeros, and a loss, gradient or weight that is NaN or infinite."""

from gradwatch.shared.causes.row import NON_FINITE, ZERO_GRADIENT, Cause

ROWS = (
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
        "zero_gradient dead_output",
        "the output's {op} gives 0 for every example, and passes no gradient back",
        advice="Train with a linear output, and clip the predictions afterwards if they must be "
        "positive.",
        case="keras/relu_on_output",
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
    Cause("zero_gradient underflow", "the backward step of {op} underflows in float16"),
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
        "non_finite tf.clip_by_global_norm",
        advice="Clip by hand, and apply the limit to the sum of all the squares before taking its "
        "root.",
        case="numeric/clip_by_global_norm_at_zero",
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
        "non_finite zero_power",
        advice="Build whole powers by multiplication.",
        case="numeric/pow_second_order_at_zero",
    ),
    Cause(
        "non_finite softfloor",
        advice="Move such inputs by a little: 1e-7 in float64, or 1e-3 in float32.",
        case="tfp/softfloor_at_half",
    ),
    Cause(
        "non_finite tfp_sigmoid",
        advice="Draw from the underlying `Logistic` distribution, and apply `tf.sigmoid` yourself.",
        case="tfp/relaxed_bernoulli_nan",
    ),
    Cause(
        "non_finite student_t_cdf",
        advice="Standardize x yourself, and use the tangent where the result is 0.",
        case="tfp/student_t_cdf_at_loc",
    ),
    Cause(
        "non_finite where",
        advice="Give the risky branch a harmless input, with a second `tf.where`, where it is "
        "not used.",
        case="numeric/where_unselected_branch",
    ),
)
