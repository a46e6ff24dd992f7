"""Small environments with known answers, and shorthands for running the agent on them."""

from copy import deepcopy
from itertools import count

import gymnasium
import numpy as np
import torch
from gymnasium import spaces

from reinforced.agent.kernels.actor import Actor
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import RUNNING, TERMINATED, Steps
from reinforced.agent.survey import complete
from reinforced.agent.trainer import Trainer

_numbers = count()

# The bare estimator, on which a test turns on what it is about.
PLAIN = {
    "hidden_sizes": [],
    "optimizer": "sgd",
    "lr_schedule": "constant",
    "baseline": "none",
    "normalize_advantages": False,
    "normalize_observations": False,
    "entropy_coef": 0,
}


class Toy(gymnasium.Env):
    """`rule(env, action)` gives (reward, terminated). Without `see(env)`, observations are random."""

    def __init__(self, rule, observation_space=None, action_space=None, see=None, info=lambda env: {}):
        self.observation_space = observation_space or spaces.Box(-1, 1, (2,))
        self.action_space = action_space or spaces.Discrete(2)
        self.rule, self.info = rule, info
        self.see = see or (lambda env: env.observation_space.sample())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.t, self.actions = 0, []
        return self.see(self), self.info(self)

    def step(self, action):
        self.t += 1
        self.actions.append(action)
        reward, terminated = self.rule(self, action)
        return self.see(self), reward, terminated, False, self.info(self)


def register(rule=lambda env, action: (0.0, env.t == 3), **options):
    env_id = f"toys/Toy{next(_numbers)}-v0"
    gymnasium.register(env_id, lambda: Toy(rule, **deepcopy(options)))
    return env_id


def noisy(action_space, **options):
    return register(
        lambda env, _: (env.np_random.normal(), env.np_random.random() < 0.3),
        action_space=action_space,
        **options,
    )


def trainer(env, stop=None, seed=0, cores=1, heartbeat=lambda: None, spec=None, **hyperparameters):
    request = {"env": env, "seed": seed, "hyperparameters": hyperparameters, "evaluation": {"episodes": 8}}
    request |= ({"stop": stop} if stop else {}) | (spec or {})
    return Trainer(complete(request), cores, heartbeat)


def actor(trainer):
    return Actor.of(trainer.learner.policy.freeze())


def play(trainer):
    """One batch of the current policy."""
    return trainer.play(trainer.learner.policy.freeze())


def weights(trainer):
    """A copy of the policy's parameters, as one vector."""
    return trainer.learner.optimizer.weights.cpu().clone()


def history(trainer):
    """Train to the end: every update's metrics, times aside, and its episodes."""
    return [(update.metrics._replace(seconds=0), update.episodes.tolist()) for update in trainer.train()]


def scripted(trainer, episodes, end=TERMINATED, successor=0.0):
    """A batch with a lane for each episode, given as a list of (observation, action, reward)."""
    task, horizon = trainer.task, max(map(len, episodes))
    lanes = Lanes.create(np.zeros(len(episodes), np.int64), task.spaces, masked=False)
    steps = Steps.create(lanes, task.spaces.layout(), horizon)
    for lane, episode in enumerate(episodes):
        steps.count[lane] = len(episode)
        for t, (observation, action, reward) in enumerate(episode):
            steps.observations[lane, t], steps.actions[lane, t], steps.rewards[lane, t] = (
                observation,
                action,
                reward,
            )
            steps.ages[lane, t], steps.ends[lane, t] = t, end if t == len(episode) - 1 else RUNNING
            steps.successors[lane, t] = successor
    player = actor(trainer)
    steps.outputs[:] = player.outputs(np.concatenate(steps.observations)).reshape(steps.outputs.shape)
    return Batch(steps, player, "cpu")


def shake(network, seed=0, size=0.5):
    """Random weights and biases, far from the near-uniform policy that training starts with."""
    generator = torch.Generator().manual_seed(seed)
    for matrix, bias in network.layers:
        matrix.copy_(torch.randn(matrix.shape, generator=generator) * size)
        bias.copy_(torch.randn(bias.shape, generator=generator) * size)


ACTION_SPACES = {
    "two options": spaces.Discrete(2),
    "one option": spaces.Discrete(1),
    "offset options": spaces.Discrete(5, start=-2),
    "multi-discrete": spaces.MultiDiscrete([[3, 2], [1, 4]], start=[[1, -1], [0, 7]]),
    "multi-binary": spaces.MultiBinary([2, 3]),
    "bounded": spaces.Box(np.float32([-2, 10]), np.float32([2, 11])),
    "unbounded": spaces.Box(-np.inf, np.inf, (2, 2)),
    "mixed": spaces.Box(np.float32([0, -np.inf, -1, 3, -3e38]), np.float32([np.inf, -5, 1, 3, 3e38])),
    "float64": spaces.Box(-0.1, 0.1, (1,), np.float64),
    "scalar": spaces.Box(-1, 1, ()),
    "integer": spaces.Box(0, 9, (2,), np.uint8),
}

OBSERVATION_SPACES = {
    "image": spaces.Box(0, 255, (4, 3, 2), np.uint8),
    "float64": spaces.Box(-np.inf, np.inf, (3,), np.float64),
    "scalar": spaces.Box(0, 1, ()),
    "flags": spaces.Box(0, 1, (3,), np.bool_),
    "discrete": spaces.Discrete(4, start=-1),
    "multi-discrete": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, 1], [-3, 0]]),
    "multi-binary": spaces.MultiBinary([2, 2]),
    "nested": spaces.Dict(
        [("z", spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (2,))])), ("a", spaces.MultiBinary(2))]
    ),
}
