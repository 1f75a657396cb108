"""Healthy: a mean teacher, updated as a moving average of the student.
The loss depends on the teacher, which no optimizer touches."""

import numpy as np
import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = np.random.normal(size=(96, 4)).astype("float32")
y = x[:, :1] + x[:, 3:]


class MeanTeacher(keras.Model):
    def __init__(self):
        super().__init__()
        self.student = keras.Sequential(
            [keras.Input((4,)), layers.Dense(8, activation="tanh"), layers.Dense(1)]
        )
        self.teacher = keras.models.clone_model(self.student)
        self.teacher.set_weights(self.student.get_weights())

    def call(self, h):
        return self.student(h)

    def train_step(self, data):
        a, b = data
        guide = self.teacher(a, training=False)
        with tf.GradientTape() as tape:
            out = self.student(a + 0.1 * tf.random.normal(tf.shape(a)), training=True)
            loss = tf.reduce_mean(tf.square(out - b)) + 0.1 * tf.reduce_mean(tf.square(out - guide))
        weights = self.student.trainable_weights
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
        for slow, fast in zip(self.teacher.weights, self.student.weights):
            slow.assign(0.99 * slow + 0.01 * fast)
        return {"total": loss}


model = MeanTeacher()
model.compile(optimizer=keras.optimizers.Adam(0.03))
print(model.fit(x, y, batch_size=16, epochs=3, verbose=0).history["total"])
