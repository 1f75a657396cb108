"""Healthy: a student learns from a teacher's soft labels.
The teacher's entropy is a constant term of the loss, on purpose."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
teacher = keras.Sequential(
    [keras.Input((4,)), layers.Dense(16, activation="relu"), layers.Dense(3)]
)
student = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
optimizer = keras.optimizers.Adam(0.05)
for _ in range(15):
    x = tf.random.normal((32, 4))
    soft = tf.nn.softmax(teacher(x, training=False) / 2.0)
    entropy = -tf.reduce_mean(tf.reduce_sum(soft * tf.math.log(soft), axis=1))
    with tf.GradientTape() as tape:
        cross = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(soft, student(x) / 2.0))
        loss = 4.0 * (cross - entropy)
    optimizer.apply_gradients(
        zip(tape.gradient(loss, student.trainable_weights), student.trainable_weights)
    )
print(float(loss))
