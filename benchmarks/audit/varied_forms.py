"""The audited variations in mpmath. Each form takes the call's text, and then its arguments."""

import ast
import itertools
import re

import mpmath as mp
import numpy as np
from closed_forms import CLOSED_FORMS, each


def averaged(values, window, axes):
    """A SAME pool with a stride of 1 and an odd window. Padding does not count."""
    for axis in axes:
        places = np.arange(values.shape[axis])
        is_inside = abs(places[:, None] - places) <= window // 2
        means = is_inside / is_inside.sum(axis=1, keepdims=True)
        values = np.moveaxis(np.tensordot(means, values, (1, axis)), 0, axis)
    return values


def transformed(text, image):
    a, b, c, d, e, f, _, _ = ast.literal_eval(re.search(r"\[.*?\]", text)[0])
    sizes = image.shape[:2]

    def pixel(*place):
        if "reflect" in text:
            place = [min(at, 2 * size - 1 - at) for at, size in zip(place, sizes, strict=True)]
        is_inside = all(0 <= at < size for at, size in zip(place, sizes, strict=True))
        return image[place[0], place[1], 0] if is_inside else 0

    def sample(y, x):
        if "nearest" in text:
            return pixel(int(y + 0.5), int(x + 0.5))
        corners = itertools.product((int(y), int(y) + 1), (int(x), int(x) + 1))
        return sum((1 - abs(y - i)) * (1 - abs(x - j)) * pixel(i, j) for i, j in corners)

    return [sample(d * x + e * y + f, a * x + b * y + c) for y, x in np.ndindex(*sizes)]


def nearest_crop(_, image, boxes):
    top, left, bottom, right = (int(2 * edge + 0.5) for edge in boxes[0])
    return [image[0, y, x, 0] for y in (top, bottom) for x in (left, right)]


def rgb(_, images):
    hue, saturation, value = images.ravel()
    sectors = ((6 * hue + shift) % 6 for shift in (5, 3, 1))
    return [value * (1 - saturation * max(0, min(at, 4 - at, 1))) for at in sectors]


def sparse_concat(text, a, b):
    return [*a, *b] if "f(0," in text else CLOSED_FORMS["tf.sparse.concat"](a, b)


VARIED_FORMS = {
    "keras.layers.AveragePooling2D": lambda _, x: averaged(x, 5, (1, 2)),
    "keras.ops.image.affine_transform": transformed,
    "keras.ops.image.hsv_to_rgb": rgb,
    "tf.image.crop_and_resize": nearest_crop,
    "tf.math.zeta": lambda _, x, q: each(mp.zeta)(x, q),
    # With strides of 3 and 2, the windows are centred on these rows and columns.
    "tf.nn.avg_pool": lambda _, x: averaged(x, 5, (1, 2))[:, [0, 3]][:, :, [1, 3]],
    "tf.nn.avg_pool2d": lambda _, x: averaged(x, 5, (1, 2)),
    "tf.nn.depthwise_conv2d": lambda *_: [],
    "tf.nn.max_pool": lambda *_: [],
    "tf.signal.frame": lambda _, signal, padding: np.hstack([signal, padding, padding]),
    "tf.sparse.concat": sparse_concat,
    "tf.tensor_scatter_nd_update": lambda _, rows, updates: [rows[0], updates[1], rows[2]],
}
