"""The audited APIs in mpmath, from their definitions. Arguments are arrays of mpmath's numbers."""

import mpmath as mp
import numpy as np


def each(function):
    return np.vectorize(function, otypes=[object])


def length(values):
    return mp.sqrt(sum(abs(value) ** 2 for value in values))


def beta_cdf(x, a, b):
    return mp.betainc(a, b, 0, x, regularized=True)


def generalized_normal_cdf(x, loc, scale, power):
    mass = mp.gammainc(1 / power, 0, abs((x - loc) / scale) ** power, regularized=True)
    return (1 + mp.sign(x - loc) * mass) / 2


def decreasing_fit(x):
    """Isotonic regression, as the least of the largest means of the runs around each entry."""
    return [
        min(
            max(x[start:end].mean() for end in range(at + 1, len(x) + 1)) for start in range(at + 1)
        )
        for at in range(len(x))
    ]


def celu(x):
    return x if x > 0 else mp.expm1(x)


def clipped_by_norm(a, b, limit):
    return np.hstack([a, b]) * limit / max(length([*a, *b]), limit)


def normal_log_density(z):
    return -(z**2 + mp.log(2 * mp.pi)) / 2


def johnson_su_log_density(x, skewness, tailweight, loc, scale):
    y = (x - loc) / scale
    stretch = tailweight / (scale * mp.sqrt(1 + y**2))
    return normal_log_density(skewness + tailweight * mp.asinh(y)) + mp.log(stretch)


def sinh_arcsinh_log_density(x, loc, scale, skewness, tailweight):
    multiplier = 2 / mp.sinh(mp.asinh(2) * tailweight)
    y = (x - loc) / (scale * multiplier)
    angle = mp.asinh(y) / tailweight - skewness
    stretch = mp.cosh(angle) / (tailweight * scale * multiplier * mp.sqrt(1 + y**2))
    return normal_log_density(mp.sinh(angle)) + mp.log(stretch)


def weighted_cross_entropy(label, logit, weight):
    return label * weight * mp.log1p(mp.exp(-logit)) + (1 - label) * mp.log1p(mp.exp(logit))


def resized(image, size, kernel, antialias=False):
    """Pixels have their centres at halves, and each row of weights sums to 1."""

    def weights(old, new):
        width = max(old / new, 1) if antialias else 1
        distances = np.arange(old) + 0.5 - (np.arange(new)[:, None] + 0.5) * old / new
        rows = kernel(distances / width)
        return rows / rows.sum(axis=1, keepdims=True)

    rows, columns = map(weights, image.squeeze().shape, size)
    return rows.dot(image.squeeze()).dot(columns.T)


def triangle(x):
    return np.maximum(1 - abs(x), 0)


def lanczos3(x):
    return np.sinc(x) * np.sinc(x / 3) * (abs(x) < 3)


CLOSED_FORMS = {
    "keras.activations.celu": each(celu),
    "keras.layers.Resizing": lambda image: resized(image, (3, 2), triangle),
    "keras.ops.celu": each(celu),
    "keras.ops.cumprod": np.cumprod,
    "keras.ops.fmod": each(lambda x, y: x - y * int(x / y)),
    "keras.ops.image.resize": lambda image: resized(image, (3, 2), triangle),
    "keras.ops.nancumprod": np.cumprod,
    "keras.ops.nanprod": np.prod,
    "keras.ops.vander": lambda x: [[value**2, value, 1] for value in x],
    "tf.clip_by_global_norm": clipped_by_norm,
    "tf.concat": lambda a, b: [*a[:2], *b[:2], a[2], b[2], *a[3:], *b[3:]],
    "tf.experimental.numpy.hypot": each(lambda x, y: length([x, y])),
    "tf.experimental.numpy.logaddexp": each(lambda x, y: mp.log(mp.exp(x) + mp.exp(y))),
    "tf.image.resize": lambda image: resized(image, (4, 2), lanczos3, antialias=True),
    "tf.math.betainc": each(lambda a, b, x: beta_cdf(x, a, b)),
    "tf.math.multiply_no_nan": lambda x, y: x * y,
    "tf.math.pow": lambda x: x**0,
    "tf.math.reciprocal": lambda x: 1 / x,
    "tf.math.reduce_euclidean_norm": length,
    "tf.math.xlog1py": each(lambda x, y: x * mp.log(1 + y)),
    "tf.math.xlogy": each(lambda x, y: x * mp.log(y)),
    "tf.nn.isotonic_regression": decreasing_fit,
    "tf.nn.weighted_cross_entropy_with_logits": each(weighted_cross_entropy),
    "tf.one_hot": lambda on, off: np.where(np.eye(3)[[0, 2]], on, off),
    "tf.sparse.concat": lambda a, b: [*a[:2], *b[:2], *a[2:], *b[2:]],
    "tfp.distributions.GeneralizedNormal.cdf": each(generalized_normal_cdf),
    "tfp.distributions.JohnsonSU.log_prob": each(johnson_su_log_density),
    "tfp.distributions.SinhArcsinh.log_prob": each(sinh_arcsinh_log_density),
    "tfp.math.betainc": each(lambda a, b, x: beta_cdf(x, a, b)),
}
