"""A gradient that is finite and not zero, and wrong."""

from gradwatch.shared.causes.row import NO_GRADIENT, RATE_FAULTS, WRONG_GRADIENT, Cause

ROWS = (
    Cause(
        "wrong_gradient",
        "the backward step of {op} does not give the derivative of its forward step",
        symptom=WRONG_GRADIENT,
        explains=RATE_FAULTS,
    ),
    Cause(
        "wrong_gradient upstream",
        "the custom gradient of {name} does not use the upstream gradient, so it is the same "
        "whatever the loss is",
        advice="Multiply the result by the gradient function's argument.",
    ),
    Cause(
        "wrong_gradient custom",
        "the custom gradient of {name} is not the derivative of what {name} computes",
        advice="Correct the formula, or remove `tf.custom_gradient` and let the tape "
        "differentiate the function.",
    ),
    Cause(
        "wrong_gradient scaled",
        "the custom gradient of {name} is {factor:.3g} times the derivative of what it computes",
    ),
    Cause(
        "custom_gradient_skipped",
        "`{key}` is passed to {name} by keyword, so its custom gradient never ran",
        advice="Pass every tensor positionally.",
        case="function/custom_gradient_keyword_call",
        symptom=WRONG_GRADIENT,
    ),
    Cause("xla_gradient", "XLA gets the backward step of {op} wrong", symptom=WRONG_GRADIENT),
    Cause(
        "xla_gradient Sqrt|Rsqrt|Reciprocal|Inv",
        "for a complex value, XLA leaves the conjugate out of the backward step of {op}",
        advice="Write `z**0.5` for the root, `z**-0.5` for `rsqrt` and `1 / z` for the reciprocal.",
        case="function/xla_complex_sqrt",
    ),
    Cause(
        "xla_gradient ResizeBilinear",
        "for a 16-bit image, XLA gets the backward step of {op} wrong",
        advice="Cast the image to float32 first. Give a Keras layer that resizes "
        '`dtype="float32"`.',
        case="function/xla_resize_half_precision",
    ),
    Cause(
        "xla_gradient normalize",
        "a vector is all zeros, and there XLA gives Keras's normalize a NaN gradient",
        advice="Use `tf.math.l2_normalize`, which limits the summed squares before it takes their "
        "root.",
        case="function/xla_keras_normalize_at_zero",
    ),
    Cause(
        "xla_gradient standardization",
        "an image is constant, and there XLA gives per_image_standardization a NaN gradient",
        advice="Standardize by hand, and apply the floor to the variance before taking its root.",
        case="function/xla_standardization_constant_image",
    ),
    Cause(
        "coupled_rows",
        "`batch_jacobian` assumes that the rows do not affect each other, but changing some rows "
        "of the source moves other rows of the target {coupling:.2g} times as far as any",
        advice="Take the full `jacobian`, and keep the blocks on its diagonal.",
        case="tape/batch_jacobian_coupled_rows",
        symptom=WRONG_GRADIENT,
    ),
    Cause(
        "recomputed_weights",
        "`tf.recompute_grad` runs this line again in the backward pass, and differentiates a "
        "second set of weights",
        advice="Create the layers once, outside the function, and only call them inside it.",
        case="function/recompute_grad_creates_weights",
        symptom=NO_GRADIENT,
        explains=("recomputed_draw", "made_anew", "zero_gradient"),
    ),
    Cause(
        "recomputed_draw",
        "`tf.recompute_grad` draws other random numbers here in the backward pass, so the "
        "gradient belongs to another mask or noise than the loss",
        advice="Draw a seed outside the recomputed function, and make the mask with a stateless "
        "op.",
        case="function/recompute_grad_dropout",
        symptom=WRONG_GRADIENT,
    ),
    Cause("forward_mode", symptom=WRONG_GRADIENT),
    Cause(
        "forward_mode custom",
        "forward mode ignores this call's custom gradient, and gives {given} for {right}",
        advice="Wrap the function in `tf.function`, and keep the accumulator outside it. This "
        "mends `tfp.math.betainc` too, but `tfp.math.erfcx` then raises. For that, use a tape.",
        case="function/forward_mode_ignores_custom_gradient",
    ),
    Cause(
        "forward_mode nested",
        "nested accumulators give {given} as the derivative of this slope, and finite "
        "differences give {right}",
        advice="Run the nested accumulators inside a `tf.function`.",
        case="tape/nested_forward_mode",
    ),
)
