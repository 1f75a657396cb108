# /// script
# # tf.raw_ops is new in 1.14.
# dependencies = ["tensorflow>=1.14"]
#
# [tool.gradwatch]
# kind = "bug"
# apis = ["tf.raw_ops.TensorListPopBack", "tf.raw_ops.TensorListFromTensor"]
# keywords = "stack last element list length variant"
# symptoms = ["raises InvalidArgumentError: Operation expected a list with"]
#
# [[tool.gradwatch.owns]]
# apis = "tf.raw_ops.TensorListFromTensor"
# outcomes = "raises"
# modes = "reverse graph"
# dtypes = "*"
# message = "expected a list with"
# ///
"""The gradient raises if a tensor list's last element is popped, and the rest is not used.

The rest gets no gradient, so an empty list stands in for it. The list that flows back is then too
short for the tensor that it was made from.
"""

import tensorflow as tf


def gradient(last_row):
    x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        rows = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=[2])
        loss = tf.reduce_sum(last_row(input_handle=rows, element_shape=[2], element_dtype=x.dtype))
    return {"x": tape.gradient(loss, x)}


def repro():
    return gradient(lambda **arguments: tf.raw_ops.TensorListPopBack(**arguments)[1])


def fix():
    """Read the element by its index, with `TensorListGetItem`."""
    return gradient(lambda **arguments: tf.raw_ops.TensorListGetItem(index=1, **arguments))


def expected():
    return {"x": [[0.0, 0.0], [1.0, 1.0]]}


if __name__ == "__main__":
    print(repro())
