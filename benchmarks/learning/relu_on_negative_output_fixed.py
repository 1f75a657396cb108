"""The repaired twin of relu_on_negative_output.py.
The output is linear."""

import tensorflow as tf

keras = tf.keras
keras.utils.set_random_seed(0)
x = tf.random.uniform((64, 3), -3.0, -1.0)
y = tf.reduce_sum(-x, axis=1, keepdims=True)


class Regressor(tf.Module):
    def __init__(self):
        super().__init__()
        self.w = tf.Variable(tf.random.uniform((3, 1), 0.1, 1.0))
        self.b = tf.Variable(tf.zeros(1))

    def __call__(self, rows):
        z = rows @ self.w + self.b
        return z


net = Regressor()
for _ in range(30):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(x) - y))
    for v, g in zip(net.trainable_variables, tape.gradient(loss, net.trainable_variables)):
        v.assign_sub(0.02 * g)
print(float(loss))
