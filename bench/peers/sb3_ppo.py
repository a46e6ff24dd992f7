"""Stable-Baselines3's PPO with the RL Zoo's CartPole settings.

Prints, for each of three seeds, the seconds until its last 100 episodes average 475.
"""

import time

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env


class UntilSolved(BaseCallback):
    def _on_step(self) -> bool:
        episodes = self.model.ep_info_buffer
        full = self.locals["dones"].any() and len(episodes) == 100
        return not (full and np.mean([episode["r"] for episode in episodes]) >= 475)


torch.set_num_threads(1)
for seed in 1, 2, 3:
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8, seed=seed),
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        seed=seed,
    )
    began = time.perf_counter()
    model.learn(100_000, callback=UntilSolved())
    print(time.perf_counter() - began)
