"""The repaired twin of policy_log_probs_from_rollout.py.
The log-probabilities are computed again on the tape."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((3,)), layers.Dense(8, activation="tanh"), layers.Dense(2)])
optimizer = keras.optimizers.Adam(0.05)
for _ in range(15):
    states = tf.random.normal((64, 3))
    logits = policy(states)
    actions = tf.random.categorical(logits, 1)[:, 0]
    reward = tf.cast(tf.equal(actions, tf.cast(states[:, 0] > 0, tf.int64)), tf.float32)
    with tf.GradientTape() as tape:
        log_p = tf.nn.log_softmax(policy(states))
        taken = tf.gather(log_p, actions, batch_dims=1)
        entropy = -tf.reduce_mean(tf.exp(log_p) * log_p)
        loss = -tf.reduce_mean(taken * (reward - 0.5)) - 0.01 * entropy
    optimizer.apply_gradients(
        zip(tape.gradient(loss, policy.trainable_weights), policy.trainable_weights)
    )
print(float(tf.reduce_mean(reward)))
