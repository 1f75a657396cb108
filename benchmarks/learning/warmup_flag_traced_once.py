"""The body should start to train after two steps, and never does.
A Python attribute decides, and tf.function reads it only while tracing."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
x = tf.random.normal((64, 2))
y = x[:, :1] * x[:, 1:]


class Trainer:
    def __init__(self):
        self.body = keras.Sequential([keras.Input((2,)), layers.Dense(12, activation="relu")])
        self.head = keras.Sequential([keras.Input((12,)), layers.Dense(1)])
        self.body_opt, self.head_opt = keras.optimizers.SGD(0.1), keras.optimizers.SGD(0.1)
        self.body_opt.build(self.body.trainable_weights)
        self.head_opt.build(self.head.trainable_weights)
        self.train_body = False  # the cause

    @tf.function
    def step(self, a, b):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self.head(self.body(a)) - b))
        for_body, for_head = tape.gradient(
            loss, [self.body.trainable_weights, self.head.trainable_weights]
        )
        self.head_opt.apply_gradients(zip(for_head, self.head.trainable_weights))
        if self.train_body:  # the cause
            self.body_opt.apply_gradients(zip(for_body, self.body.trainable_weights))
        return loss


trainer = Trainer()
for i in range(40):
    if i == 2:
        trainer.train_body = True  # the cause
    loss = trainer.step(x, y)
print(float(loss))
