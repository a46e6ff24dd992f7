"""Tianshou's REINFORCE on LunarLander: 16 environments, 2,048 steps an update, [64, 64] tanh.

Prints the steps per second of each of three stretches of 20 updates.
"""

import time

import gymnasium
import torch
from tianshou.algorithm import Reinforce
from tianshou.algorithm.modelfree.reinforce import ProbabilisticActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.torch_utils import policy_within_training_step

torch.set_num_threads(1)
envs = DummyVectorEnv([lambda: gymnasium.make("LunarLander-v3")] * 16)
actor = Net(state_shape=(8,), action_shape=4, hidden_sizes=[64, 64], activation=torch.nn.Tanh, softmax=True)
policy = ProbabilisticActorPolicy(
    actor=actor,
    dist_fn=torch.distributions.Categorical,
    action_space=envs.action_space[0],
    action_scaling=False,
)
algorithm = Reinforce(policy=policy, optim=AdamOptimizerFactory(lr=3e-3), return_standardization=True)
collector = Collector(algorithm, envs, VectorReplayBuffer(4096, 16))
collector.reset()
for _ in range(3):
    began = time.perf_counter()
    for _ in range(20):
        with policy_within_training_step(policy):
            collector.collect(n_step=2048)
            algorithm.update(buffer=collector.buffer, batch_size=None, repeat=1)
        collector.reset_buffer(keep_statistics=True)
    print(20 * 2048 / (time.perf_counter() - began))
