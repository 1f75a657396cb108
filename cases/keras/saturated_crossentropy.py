# /// script
# dependencies = ["tensorflow"]
#
# [tool.gradwatch]
# kind = "bug"
# upstream = ["https://github.com/tensorflow/tensorflow/issues/34221"]
# symptoms = ["zero"]
# ///
"""Cross-entropy on a saturated softmax has zero gradient in eager mode.

Keras clips probabilities before it takes their logarithm, and the clip has no gradient
where it bites: on the most wrong predictions. Keras avoids it when it can recover the
logits behind the softmax, which at first it could do only in a graph.
"""

import tensorflow as tf


def repro():
    logits, labels = tf.constant([[50.0, -50.0]]), tf.constant([1])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        probabilities = tf.keras.activations.softmax(logits)
        loss = tf.keras.losses.sparse_categorical_crossentropy(labels, probabilities)
    return {"logits": tape.gradient(loss, logits)}


def fix():
    """Drop the final softmax and compute the loss from the logits."""
    logits, labels = tf.constant([[50.0, -50.0]]), tf.constant([1])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return {"logits": tape.gradient(loss, logits)}


def expected():
    # The softmax, (1, 0), minus the one-hot label.
    return {"logits": [[1.0, -1.0]]}


if __name__ == "__main__":
    print(repro())
