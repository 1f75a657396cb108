# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "pitfall"
# apis = ["tf.Variable.assign", "tf.Variable.assign_add"]
# keywords = """
# none maml inner loop hypernetwork set_weights no gradients provided state memory update in
# place overwrite stateful write meta-learning mcmc hmc posterior model weights
# """
# upstream = [
#     "https://github.com/tensorflow/tensorflow/issues/54532",
#     "https://github.com/tensorflow/tensorflow/issues/30234",
#     "https://www.tensorflow.org/guide/autodiff",
# ]
# symptoms = ["none"]
# ///
"""No gradient flows back through an assignment to a variable.

A variable is state: reading it tells the tape its present value, and nothing
about where that value came from. The backward pass therefore ends at the
variable. The inner updates of meta-learning and samplers that write their
proposals into a model's weights both run into this.
"""

import tensorflow as tf


def repro():
    step, weight = tf.Variable(2.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        weight.assign(weight + 3.0 * step)
        loss = weight * weight
    return {"step": tape.gradient(loss, step)}


def fix():
    """Compute the loss from the new value as a tensor, and assign it afterwards."""
    step, weight = tf.Variable(2.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        updated = weight + 3.0 * step
        loss = updated * updated
    weight.assign(updated)
    return {"step": tape.gradient(loss, step)}


def expected():
    return {"step": 2 * 7.0 * 3.0}


if __name__ == "__main__":
    print(repro())
