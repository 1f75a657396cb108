"""Healthy: double DQN with a target network.
The target network is copied every ten steps, and never trained."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
online = keras.Sequential([keras.Input((3,)), layers.Dense(12, activation="relu"), layers.Dense(2)])
target = keras.models.clone_model(online)
target.set_weights(online.get_weights())
optimizer, huber = keras.optimizers.Adam(0.02, clipnorm=1.0), keras.losses.Huber()


@tf.function
def learn(state, action, reward, after, done):
    with tf.GradientTape() as tape:
        best = tf.argmax(online(after), axis=1)
        future = tf.gather(target(after), best, batch_dims=1)
        goal = tf.stop_gradient(reward + 0.9 * (1.0 - done) * future)
        loss = huber(goal, tf.reduce_sum(online(state) * tf.one_hot(action, 2), axis=1))
    optimizer.apply_gradients(
        zip(tape.gradient(loss, online.trainable_weights), online.trainable_weights)
    )
    return loss


for i in range(1, 31):
    state, after = np.random.normal(size=(2, 32, 3)).astype("float32")
    action = np.random.randint(0, 2, 32)
    reward = (action == (state[:, 0] > 0)).astype("float32")
    loss = learn(state, action, reward, after, (np.random.rand(32) < 0.2).astype("float32"))
    if i % 10 == 0:
        target.set_weights(online.get_weights())
print(float(loss))
