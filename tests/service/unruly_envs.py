"""An operator's environment that goes wrong in a chosen way, after a chosen number of steps."""

import ctypes
import os
import sys
import time

import gymnasium
import numpy as np


class Unruly(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, fault, after, pause, render_mode=None):
        if render_mode and fault == "undrawable":
            raise FileNotFoundError(f"no sprites beside {__file__}")
        self.fault, self.steps_left, self.pause = fault, after, pause
        self.hoard = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps_left -= 1
        if self.pause:
            time.sleep(self.pause)
        if self.steps_left < 0:
            getattr(self, self.fault)()
        return np.zeros(1, np.float32), float(action), False, False, {}

    def none(self):
        pass

    def count(self):
        print("step", 60 - self.steps_left)

    def undrawable(self):
        pass

    def throw(self):
        raise RuntimeError("the reactor is on fire")

    def hang(self):
        ctypes.PyDLL(None).sleep(3600)  # holds the GIL, as native code may

    def crash(self):
        ctypes.string_at(0)

    def exit(self):
        os._exit(3)

    def eat(self):
        """A little in each step, or a busy machine would take it for a hang."""
        if len(self.hoard) < 300:
            self.hoard.append(b"x" * 10_000_000)
        time.sleep(0.005)

    def share(self):
        """Twenty processes that see the same 100 MB, for as long as the worker takes to count them."""
        self.hoard.append(b"x" * 100_000_000)
        for pid in self._fork(20, lambda: time.sleep(2)):
            os.waitpid(pid, 0)

    def breed(self):
        """Four processes with 400 MB each."""
        self._fork(4, lambda: (b"x" * 400_000_000, time.sleep(60)))
        self.pause = 0.05

    def _fork(self, count, work):
        children = []
        for _ in range(count):
            if not (pid := os.fork()):
                work()
                os._exit(0)
            children.append(pid)
        self.steps_left = sys.maxsize
        return children

    def spoil(self):
        """As a CUDA error does, this fails every later job in the process, outside the environment."""

        def fail(*_):
            raise RuntimeError("CUDA error: an illegal memory access was encountered")

        sys.modules["reinforced.agent.trainer"].Trainer.finish = fail


gymnasium.register(
    "Unruly-v0", Unruly, max_episode_steps=10, kwargs={"fault": "none", "after": 0, "pause": 0.0}
)
