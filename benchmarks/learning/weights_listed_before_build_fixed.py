"""The repaired twin of weights_listed_before_build.py.
The model is built before its weights are listed."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.random.normal((64, 3))
y = x[:, :1] - x[:, 2:]
model = keras.Sequential([layers.Dense(8, activation="tanh"), layers.Dense(1)])
model.build((None, 3))
params = model.trainable_variables
for _ in range(15):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(model(x) - y))
    grads = tape.gradient(loss, params)
    for p, g in zip(params, grads):
        p.assign_sub(0.1 * g)
print(float(loss))
