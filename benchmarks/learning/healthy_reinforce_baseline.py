"""Healthy: REINFORCE with a learned baseline.
The advantage is constant for the policy, on purpose."""

import tensorflow as tf

keras, layers = tf.keras, tf.keras.layers
keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((3,)), layers.Dense(8, activation="tanh"), layers.Dense(2)])
value = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
p_opt, v_opt = keras.optimizers.Adam(0.05), keras.optimizers.Adam(0.05)
for _ in range(12):
    states = tf.random.normal((64, 3))
    actions = tf.random.categorical(policy(states), 1)[:, 0]
    reward = (actions.numpy() == (states.numpy()[:, 0] > 0)).astype("float32")
    advantage = reward - value(states).numpy()[:, 0]
    with tf.GradientTape(persistent=True) as tape:
        surprise = tf.nn.sparse_softmax_cross_entropy_with_logits(actions, policy(states))
        p_loss = tf.reduce_mean(surprise * advantage)
        v_loss = tf.reduce_mean(tf.square(value(states)[:, 0] - reward))
    p_opt.apply_gradients(
        zip(tape.gradient(p_loss, policy.trainable_weights), policy.trainable_weights)
    )
    v_opt.apply_gradients(
        zip(tape.gradient(v_loss, value.trainable_weights), value.trainable_weights)
    )
print(reward.mean())
