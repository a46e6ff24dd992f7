"""The training loop: play, learn, keep score.

with Trainer(complete({"env": "CartPole-v1"})) as trainer:
    for update in trainer.train():
        print(update.metrics)
    result, files = trainer.finish(), trainer.artifacts()
"""

import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Literal, NamedTuple, Self

import numpy as np
import torch

from reinforced.agent import checkpoint, devices, evaluation, export
from reinforced.agent.batch import Batch
from reinforced.agent.caveats import caveats
from reinforced.agent.checkpoint import Checkpoint
from reinforced.agent.errors import EnvError
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.learner import Learner
from reinforced.agent.pulse import Pulse
from reinforced.agent.rollouts.choice import open_runner, share_out
from reinforced.agent.rollouts.lanes import Policy
from reinforced.agent.rollouts.task import Task
from reinforced.agent.scoreboard import Scoreboard
from reinforced.outcome import Progress, Result, Score, Scores, UpdateMetrics
from reinforced.spec import Spec


class Update(NamedTuple):
    metrics: UpdateMetrics
    episodes: Array  # of dtype `reinforced.outcome.EPISODE_FIELDS`


class Trainer:
    """One run of a complete spec.

    `pulse` is called many times a second, also inside episodes. Raising from it abandons the run.
    `cores` changes only the speed. Above 1 it may start processes, so a script needs a `__main__` guard.
    """

    def __init__(self, spec: Spec, cores: int = 1, pulse: Pulse = lambda: None) -> None:
        settings = spec.hyperparameters
        if spec.seed is None or settings.max_episode_steps is None:
            raise ValueError("the spec is incomplete; pass it through reinforced.agent.survey.complete")
        torch.set_num_threads(1)  # sums come out the same on any number of cores
        self.spec, self.cores, self.pulse, self.device = spec, cores, pulse, devices.named(spec.device)
        self.task = Task.named(spec.env, spec.env_kwargs, settings.max_episode_steps, settings.action_mask)
        self.learner = Learner(settings, self.task.spaces, spec.seed, self.device, pulse)
        self.scoreboard = Scoreboard()
        self.best: Policy | None = None  # by training mean
        self.proven = self.learner.policy()  # the latest to play and be learned from without a fault
        self.kept: Policy | None = None

        if settings.steps_per_update:
            horizon = settings.steps_per_update // settings.num_envs
            self.quota = np.full(settings.num_envs, horizon)
        else:
            self.quota = share_out(settings.episodes_per_update or 1, settings.num_envs)
            horizon = int(self.quota[0]) * settings.max_episode_steps
        self.validation_keys = keys(spec.seed, Purpose.VALIDATION, evaluation.LANES)
        lanes = keys(spec.seed, Purpose.TRAINING, settings.num_envs)
        self.runner = open_runner(self.task, lanes, horizon, pulse, self.device, cores)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.runner.close()

    @property
    def progress(self) -> Progress:
        return self.scoreboard.progress()

    def train(self) -> Iterator[Update]:
        """Yield after each update, until a stop condition is met."""
        spec, board = self.spec, self.scoreboard
        began = time.perf_counter() - board.seconds
        while not board.stop_reason(spec.stop):
            policy = self.learner.policy()
            batch = Batch.of(self.runner.run(policy, self.quota, greedy=False), self.device.TORCH)
            decay = board.budget_left(spec.stop) if spec.hyperparameters.lr_schedule == "linear" else 1.0
            diagnostics = self.learner.learn(batch, decay)

            episodes = board.record(batch, diagnostics.entropy)
            self._take_stock(policy)
            board.seconds = time.perf_counter() - began
            yield Update(board.metrics(diagnostics), episodes)

    def _take_stock(self, policy: Policy) -> None:
        board, target = self.scoreboard, self.spec.stop.target_return
        self.proven = policy
        is_best = board.settled if self.best is None else board.reaches(board.best_mean)
        if is_best and self.spec.keep == "best":
            self.best, board.best_mean = policy, board.mean_return
        goal = self.task.registration.reward_threshold if target is None else target
        if board.steps_to_target is None and board.reaches(goal):
            board.steps_to_target = board.steps

    def finish(self) -> Result:
        """Choose the policy to keep, and evaluate it."""
        if (stop_reason := self.scoreboard.stop_reason(self.spec.stop)) is None:
            raise RuntimeError("training has not ended; exhaust train() first")
        last = policy = self.learner.policy()
        if self.best is not None:
            greedy = self.spec.evaluation.mode == "greedy"
            of_best, of_last = self._score([(self.best, greedy), (last, greedy)], self.validation_keys)
            policy = self.best if of_best.mean > of_last.mean else last
        lanes = keys(self.spec.evaluation.seed, Purpose.EVALUATION, evaluation.LANES)
        greedily, sampling = self._score([(policy, True), (policy, False)], lanes)
        self.kept, scores = policy, Scores(greedy=greedily, sampled=sampling)
        return Result(
            stop_reason=stop_reason,
            evaluation=scores,
            warnings=list(caveats(self.spec, self.scoreboard, scores)),
            kept="last" if policy is last else "best",
            steps_to_target=self.scoreboard.steps_to_target,
            engine=self._engine(),
            restarted_episodes=self.scoreboard.restarted_episodes,
            versions=_versions(),
        )

    def _score(self, entrants: list[tuple[Policy, bool]], lanes: Array) -> list[Score]:
        episodes = self.spec.evaluation.episodes
        return evaluation.score(self.task, entrants, episodes, lanes, self.pulse, self.cores)

    def _engine(self) -> Literal["compiled", "cuda", "gymnasium"]:
        if self.task.dynamics is None:
            return "gymnasium"
        return "cuda" if self.spec.device == "cuda" else "compiled"

    def artifacts(self) -> dict[str, bytes]:
        """The kept policy's files. Before `finish`, those of the best or else the last good policy."""
        return export.files(self.kept or self.best or self.proven, export.describe(self.spec, self.task))

    def checkpoint(self) -> bytes:
        """Everything that the run needs to go on. Call it between updates."""
        parts = {name: checkpoint.save(part) for name, part in self.learner.parts().items()}
        parts |= {"runner": self.runner.state(), "proven": checkpoint.policy_arrays(self.proven)}
        if self.best is not None:
            parts["best"] = checkpoint.policy_arrays(self.best)
        notes = {
            "scoreboard": asdict(self.scoreboard),
            "spaces": self.task.spaces.described(),
            "value_hidden_sizes": self.spec.hyperparameters.value_hidden_sizes,
        }
        return Checkpoint(parts, notes).to_bytes()

    def restore(self, data: bytes) -> None:
        """Go on exactly as the run that wrote this checkpoint would have."""
        saved = Checkpoint.from_bytes(data)
        for name, part in self.learner.parts().items():
            checkpoint.load(part, saved.parts.get(name, {}))
        self.best, self.proven = saved.policy("best"), saved.policy("proven") or self.proven
        self.scoreboard = Scoreboard(
            **{"squares": [0] * len(saved.notes["scoreboard"]["sums"])} | saved.notes["scoreboard"]
        )
        self.scoreboard.restarted_episodes += self.runner.restore(saved.parts["runner"])

    def inherit(self, data: bytes) -> None:
        """Begin from what another run had learned. A critic of another shape starts afresh."""
        saved = Checkpoint.from_bytes(data)
        for name, space in self.task.spaces.described().items():
            if space != saved.notes["spaces"][name]:
                raise EnvError(f"these env_kwargs change the {name} that from_job's policy was trained for")
        same_critic = saved.notes["value_hidden_sizes"] == self.spec.hyperparameters.value_hidden_sizes
        for name, part in self.learner.parts().items():
            if name != "estimator" and (same_critic or not name.startswith("critic")):
                checkpoint.load(part, saved.parts.get(name, {}))
        self.proven = self.learner.policy()


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("reinforced", "torch", "numba", "numpy", "gymnasium")}
