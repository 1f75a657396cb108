"""The weights turn NaN just as the loss reaches zero.
The square root of a hinge that is exactly 0 has a NaN gradient."""

import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(0)
x = tf.random.uniform((32, 2), 1.0, 2.0)
w = tf.Variable(tf.zeros((2, 1)))
optimizer = keras.optimizers.SGD(0.01)


@tf.function
def step():
    with tf.GradientTape() as tape:
        gap = 1.0 - x @ w
        shortfall = gap * tf.cast(gap > 0, tf.float32)
        loss = tf.sqrt(tf.reduce_mean(shortfall * shortfall))  # the cause
    optimizer.apply_gradients([(tape.gradient(loss, w), w)])
    return loss


for _ in range(200):
    loss = step()
print(float(loss), w.numpy().ravel())
