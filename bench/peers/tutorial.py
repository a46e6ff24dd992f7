"""REINFORCE as tutorials write it: a torch call for each step, and a backward pass for each sample.

Prints the steps per second of 150 CartPole episodes, for each of three seeds.
"""

import time

import gymnasium
import numpy as np
import torch
from torch import nn
from torch.distributions import Bernoulli

torch.set_num_threads(1)
for seed in 1, 2, 3:
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Linear(4, 24), nn.ReLU(), nn.Linear(24, 36), nn.ReLU(), nn.Linear(36, 1), nn.Sigmoid()
    )
    optimizer = torch.optim.RMSprop(network.parameters(), lr=0.01)
    env = gymnasium.make("CartPole-v1")
    env.reset(seed=seed)
    batch, steps, began = [], 0, time.perf_counter()
    for episode in range(1, 151):
        observation, _ = env.reset()
        trail, terminated, truncated = [], False, False
        while not (terminated or truncated):
            x = torch.from_numpy(observation)
            action = Bernoulli(network(x)).sample()
            observation, reward, terminated, truncated, _ = env.step(int(action))
            trail.append((x, action, reward))
        ahead, steps = 0.0, steps + len(trail)
        for x, action, reward in reversed(trail):
            ahead = reward + 0.99 * ahead
            batch.append((x, action, ahead))
        if episode % 5 == 0:
            returns = np.array([sample[2] for sample in batch])
            optimizer.zero_grad()
            for (x, action, _), weight in zip(batch, (returns - returns.mean()) / returns.std(), strict=True):
                (-Bernoulli(network(x)).log_prob(action) * weight).backward()
            optimizer.step()
            batch = []
    print(steps / (time.perf_counter() - began))
