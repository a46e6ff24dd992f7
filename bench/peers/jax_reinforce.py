"""REINFORCE compiled end to end by JAX on gymnax. Compile time is left out, and no step is padding.

Arguments: ENV NUM_ENVS HORIZON UPDATES WIDTHS ACTIVATION CRITIC_STEPS. Prints the seconds of each of three
runs. A critic takes each of its steps on an equal share of the batch.
"""

import sys
import time
from itertools import pairwise
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import optax
from jax_inventory import Inventory

env, physics = (Inventory(), None) if sys.argv[1] == "Inventory" else gymnax.make(sys.argv[1])
num_envs, horizon, updates = map(int, sys.argv[2:5])
space, critic_steps = env.action_space(physics), int(sys.argv[7])
continuous = not hasattr(space, "n")
sizes = [env.observation_space(physics).shape[0], *map(int, sys.argv[5].split(","))]
activation = getattr(jax.nn, sys.argv[6])
optimizer = optax.adam(3e-3)


def network(key: jax.Array, outputs: int) -> Any:
    shapes = zip(jax.random.split(key, len(sizes)), pairwise([*sizes, outputs]), strict=True)
    return [(jax.random.normal(k, (a, b)) / a**0.5, jnp.zeros(b)) for k, (a, b) in shapes]


def forward(layers: Any, x: jax.Array) -> jax.Array:
    for matrix, bias in layers[:-1]:
        x = activation(x @ matrix + bias)
    return x @ layers[-1][0] + layers[-1][1]


def sample(policy: Any, observation: jax.Array, key: jax.Array) -> Any:
    """The action, and what the environment gets."""
    outputs = forward(policy[0], observation)
    if not continuous:
        return (jax.random.categorical(key, outputs),) * 2
    action = outputs + jnp.exp(policy[1]) * jax.random.normal(key, outputs.shape)
    return action, space.low + (space.high - space.low) * (action.clip(-1, 1) + 1) / 2


def log_prob(policy: Any, observations: jax.Array, actions: jax.Array) -> jax.Array:
    outputs = forward(policy[0], observations)
    if continuous:
        return jax.scipy.stats.norm.logpdf(actions, outputs, jnp.exp(policy[1])).sum(-1)
    return jnp.take_along_axis(jax.nn.log_softmax(outputs), actions[..., None], -1)[..., 0]


def descend(learner: Any, loss: Any) -> Any:
    weights, moments = learner
    change, moments = optimizer.update(jax.grad(loss)(weights), moments)
    return optax.apply_updates(weights, change), moments


def fit(critic: Any, minibatch: Any) -> Any:
    return descend(
        critic, lambda layers: ((forward(layers, minibatch[0])[..., 0] - minibatch[1]) ** 2).mean()
    ), None


def update(carry: Any, _: None) -> Any:
    actor, critic, observation, state, key = carry

    def step(now: Any, key: jax.Array) -> Any:
        observation, state = now
        for_action, for_env = jax.random.split(key)
        action, command = sample(actor[0], observation, for_action)
        keys = jax.random.split(for_env, num_envs)
        successor, state, reward, *ends, _ = jax.vmap(env.step, (0, 0, 0, None))(
            keys, state, command, physics
        )
        return (successor, state), (observation, action, reward, ends[0] | ends[-1])

    def discount(ahead: jax.Array, now: Any) -> Any:
        total = now[0] + 0.99 * ahead * (1 - now[1])
        return total, total

    key, for_steps = jax.random.split(key)
    (observation, state), rollout = jax.lax.scan(
        step, (observation, state), jax.random.split(for_steps, horizon)
    )
    observations, actions, rewards, ends = rollout
    tails = forward(critic[0], observation)[:, 0] if critic_steps else jnp.zeros(num_envs)
    _, returns = jax.lax.scan(discount, tails, (rewards, ends), reverse=True)
    weights = returns - forward(critic[0], observations)[..., 0] if critic_steps else returns
    weights = (weights - weights.mean()) / (weights.std() + 1e-8)
    actor = descend(actor, lambda policy: -(log_prob(policy, observations, actions) * weights).mean())
    if critic_steps:
        minibatches = observations.reshape(critic_steps, -1, sizes[0]), returns.reshape(critic_steps, -1)
        critic, _ = jax.lax.scan(fit, critic, minibatches)
    return (actor, critic, observation, state, key), ends.sum()


def train(key: jax.Array) -> Any:
    """It returns the weights, or the compiler could leave out whatever only they depend on."""
    for_policy, for_critic, for_reset, key = jax.random.split(key, 4)
    policy = (
        network(for_policy, space.shape[0] if continuous else space.n),
        jnp.zeros(space.shape if continuous else 0),
    )
    learners = [(each, optimizer.init(each)) for each in (policy, network(for_critic, 1))]
    observation, state = jax.vmap(env.reset, (0, None))(jax.random.split(for_reset, num_envs), physics)
    return jax.lax.scan(update, (*learners, observation, state, key), None, updates)[0][:2]


compiled = jax.jit(train).lower(jax.random.key(0)).compile()
for seed in range(3):
    began = time.perf_counter()
    jax.block_until_ready(compiled(jax.random.key(seed)))
    print(time.perf_counter() - began)
