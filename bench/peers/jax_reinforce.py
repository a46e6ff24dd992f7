"""REINFORCE compiled end to end by JAX on gymnax. Compile time is left out, and no step is padding.

Arguments: ENV NUM_ENVS HORIZON UPDATES WIDTHS ACTIVATION. Prints the seconds of each of three runs.
"""

import sys
import time
from itertools import pairwise
from typing import Any

import gymnax
import jax
import jax.numpy as jnp
import optax

env, physics = gymnax.make(sys.argv[1])
num_envs, horizon, updates = map(int, sys.argv[2:5])
sizes = [env.observation_space(physics).shape[0], *map(int, sys.argv[5].split(",")), env.num_actions]
activation = getattr(jax.nn, sys.argv[6])
optimizer = optax.adam(3e-3)


def logits(layers: Any, x: jax.Array) -> jax.Array:
    for matrix, bias in layers[:-1]:
        x = activation(x @ matrix + bias)
    return x @ layers[-1][0] + layers[-1][1]


def update(carry: Any, _: None) -> Any:
    layers, moments, observation, state, key = carry

    def step(now: Any, key: jax.Array) -> Any:
        observation, state = now
        for_action, for_env = jax.random.split(key)
        action = jax.random.categorical(for_action, logits(layers, observation))
        keys = jax.random.split(for_env, num_envs)
        successor, state, reward, *ends, _ = jax.vmap(env.step, (0, 0, 0, None))(keys, state, action, physics)
        return (successor, state), (observation, action, reward, ends[0] | ends[-1])

    def discount(ahead: jax.Array, now: Any) -> Any:
        total = now[0] + 0.99 * ahead * (1 - now[1])
        return total, total

    key, for_steps = jax.random.split(key)
    (observation, state), rollout = jax.lax.scan(
        step, (observation, state), jax.random.split(for_steps, horizon)
    )
    observations, actions, rewards, ends = rollout
    _, returns = jax.lax.scan(discount, jnp.zeros(num_envs), (rewards, ends), reverse=True)
    weights = (returns - returns.mean()) / (returns.std() + 1e-8)

    def loss(layers: Any) -> jax.Array:
        log_probs = jax.nn.log_softmax(logits(layers, observations))
        return -(jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0] * weights).mean()

    change, moments = optimizer.update(jax.grad(loss)(layers), moments)
    return (optax.apply_updates(layers, change), moments, observation, state, key), ends.sum()


def train(key: jax.Array) -> jax.Array:
    *for_layers, for_reset, key = jax.random.split(key, len(sizes) + 1)
    shapes = zip(for_layers, pairwise(sizes), strict=True)
    layers = [(jax.random.normal(k, (a, b)) / a**0.5, jnp.zeros(b)) for k, (a, b) in shapes]
    observation, state = jax.vmap(env.reset, (0, None))(jax.random.split(for_reset, num_envs), physics)
    return jax.lax.scan(update, (layers, optimizer.init(layers), observation, state, key), None, updates)[1]


compiled = jax.jit(train).lower(jax.random.key(0)).compile()
for seed in range(3):
    began = time.perf_counter()
    compiled(jax.random.key(seed)).block_until_ready()
    print(time.perf_counter() - began)
