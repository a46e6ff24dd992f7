"""Plays a downloaded policy in Gymnasium itself."""

import gymnasium
import numpy as np

from reinforced.environments.arguments import is_path
from reinforced.environments.catalogue import shipped
from reinforced.environments.factory import as_float, customized, make
from reinforced.outcome import Score
from reinforced.policy import ExportedPolicy
from reinforced.spec.validation import SpecError, suggest


def evaluate(policy: ExportedPolicy, episodes: int = 100, seed: int = 0, sample: bool = False) -> Score:
    """Score a policy on the environment that it was trained for."""
    env_id, kwargs = policy.description["env"], policy.description["env_kwargs"]
    # A policy file may come from anyone, so it gets no more say than a request does.
    if env_id not in gymnasium.registry:
        raise SpecError.at(
            "env", env_id, f"{env_id} is not registered here; {suggest(env_id, gymnasium.registry)}"
        )
    registration = gymnasium.registry[env_id]
    allowed = shipped()[env_id].kwargs if env_id in shipped() else registration.kwargs
    for name, value in kwargs.items():
        if name not in allowed or is_path(name, value):
            raise SpecError.at(f"env_kwargs.{name}", value, "a policy file may not set this argument")

    seeds, actions = np.random.SeedSequence(seed).spawn(2)
    policy.generator = np.random.default_rng(actions)
    returns = np.zeros(episodes)
    with make(customized(registration, kwargs, policy.description["max_episode_steps"])) as env:
        for episode, episode_seed in enumerate(seeds.generate_state(episodes).tolist()):
            observation, info = env.reset(seed=episode_seed)
            terminated = truncated = False
            while not (terminated or truncated):
                action = policy.act(observation, sample, info.get("action_mask"))
                observation, reward, terminated, truncated, info = env.step(action)
                returns[episode] += as_float(reward)
    return Score(mean=returns.mean(), std=returns.std(), episodes=episodes)
