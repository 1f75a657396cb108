# /// script
# [tool.gradwatch]
# symptoms = ["none"]
# timeout = 3
# requires = { control_unsupported = ["tensorflow>=99"] }
# ///
"""A control for each outcome, named after it."""

import ctypes
import os
import sys
import time

import tensorflow as tf


def slope(function, at=3.0):
    x = tf.Variable(at)
    with tf.GradientTape() as tape:
        y = function(x)
    return {"x": tape.gradient(y, x)}


def repro():
    return dict(slope(tf.stop_gradient), other=tf.constant(1.0))


def control_unsupported():
    return slope(tf.square)


def control_timeout():
    time.sleep(600)


def control_crash():
    ctypes.string_at(0)


def control_crash_by_exit():
    sys.exit(0)


def control_crash_by_leaving():
    os._exit(0)


def control_raises():
    return tf.reshape(slope(tf.square)["x"], [2])


def control_missing():
    return {"y": slope(tf.square)["x"]}


def control_missing_everything():
    return {}


def control_symbolic():
    with tf.Graph().as_default():
        x = tf.constant(3.0)
        return {"x": tf.gradients(x * x, x)[0]}


def control_unmet():
    return dict(slope(tf.square), logged=False)


def control_nan():
    return slope(lambda x: tf.sqrt(-x))


def control_inf():
    return slope(tf.sqrt, at=0.0)


def control_zero():
    return slope(tf.square, at=0.0)


def control_wrong():
    return slope(tf.square, at=3.01)


def control_wrong_shape():
    return slope(tf.square, at=[3.0])


def control_ok():
    print('gradwatch-reply {"result": {"outcome": "nan"}}')
    return slope(tf.square)


def control_ok_sparse():
    table = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        picked = tf.reduce_sum(tf.gather(table, [2, 2, 0]))
    return tape.gradient(picked, table)


def expected_control_ok_sparse():
    return [1.0, 0.0, 2.0]


def expected():
    return {"x": 6.0}
