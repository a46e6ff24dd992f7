"""PPO from Stable-Baselines3 or from SBX, its JAX port: `mujoco_ppo.py stable_baselines3|sbx ENV SEED`.

It trains for a million steps with the library's defaults, on 8 environments with normalised observations
and rewards. It prints the seconds that took, and the greedy policy's mean return.
"""

import sys
import time
from importlib import import_module

import torch
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

torch.set_num_threads(1)
library, env_id, seed = import_module(sys.argv[1]), sys.argv[2], int(sys.argv[3])
envs = VecNormalize(make_vec_env(env_id, n_envs=8, seed=seed))
model = library.PPO("MlpPolicy", envs, n_steps=2048 // 8, seed=seed)

began = time.perf_counter()
model.learn(1_000_000)
seconds = time.perf_counter() - began

envs.training = envs.norm_reward = False
print(seconds, evaluate_policy(model, envs, n_eval_episodes=24)[0])
