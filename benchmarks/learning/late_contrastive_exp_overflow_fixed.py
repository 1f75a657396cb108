"""The repaired twin of late_contrastive_exp_overflow.py.
log_softmax does not overflow."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
items = tf.range(8)
left, right = layers.Embedding(8, 4), layers.Embedding(8, 4)
left.build((None,))
right.build((None,))
weights = left.trainable_weights + right.trainable_weights
optimizer = keras.optimizers.Adam(0.01)
for i in range(25):
    temperature = 0.7**i
    with tf.GradientTape() as tape:
        a = tf.math.l2_normalize(left(items), axis=1)
        b = tf.math.l2_normalize(right(items), axis=1)
        logits = tf.matmul(a, b, transpose_b=True) / temperature
        matched = tf.linalg.diag_part(tf.nn.log_softmax(logits))
        loss = -tf.reduce_mean(matched)
    optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
print(float(loss))
