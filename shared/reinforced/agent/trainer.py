"""The training loop: play, learn, keep score.

with Trainer(complete({"env": "CartPole-v1"})) as trainer:
    for update in trainer.train():
        print(update.metrics)
    result, files = trainer.finish(), trainer.artifacts()
"""

import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from typing import Literal, NamedTuple, Self

import numpy as np
import safetensors.numpy

from reinforced.agent import export
from reinforced.agent.errors import EnvError
from reinforced.agent.kernels import devices
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.learner import Learner
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.rollouts.choice import open_runner, share_out
from reinforced.agent.run import checkpoint, evaluation
from reinforced.agent.run.caveats import caveats
from reinforced.agent.run.checkpoint import Checkpoint
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.agent.run.scoreboard import Scoreboard
from reinforced.agent.run.threads import one_thread
from reinforced.environments.task import Task
from reinforced.outcome import Progress, Result, Score, Scores, UpdateMetrics
from reinforced.spec import Spec


class UpdateReport(NamedTuple):
    metrics: UpdateMetrics
    episodes: Array  # of dtype `reinforced.outcome.EPISODE_FIELDS`


class Trainer:
    """One run of a complete spec.

    `heartbeat` is called many times a second, also inside episodes. Raising from it abandons the run.
    `cores` changes only the speed. Above 1 it may start processes, so a script needs a `__main__` guard.
    """

    def __init__(self, spec: Spec, cores: int = 1, heartbeat: Heartbeat = lambda: None) -> None:
        settings = spec.hyperparameters
        if spec.seed is None or settings.max_episode_steps is None:
            raise ValueError("the spec is incomplete; pass it through reinforced.agent.survey.complete")
        self.spec, self.cores, self.heartbeat, self.device = (
            spec,
            cores,
            heartbeat,
            devices.named(spec.device),
        )
        self.task = Task.named(spec.env, spec.env_kwargs, settings.max_episode_steps, settings.action_mask)
        self.learner = Learner(settings, self.task.spaces, spec.seed, self.device, heartbeat)
        self.scoreboard = Scoreboard()
        self.best: FrozenPolicy | None = None  # by training mean
        self.proven = self.learner.policy.freeze()  # the latest to play and be learned from without a fault
        self.kept: FrozenPolicy | None = None

        if settings.steps_per_update:
            horizon = settings.steps_per_update // settings.num_envs
            self.quota = np.full(settings.num_envs, horizon)
        else:
            self.quota = share_out(settings.episodes_per_update or 1, settings.num_envs)
            horizon = int(self.quota[0]) * settings.max_episode_steps
        self.validation_keys = keys(spec.seed, Purpose.VALIDATION, evaluation.LANES)
        lanes = keys(spec.seed, Purpose.TRAINING, settings.num_envs)
        self.runner = open_runner(self.task, lanes, horizon, heartbeat, self.device, cores)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.runner.close()

    @property
    def progress(self) -> Progress:
        return self.scoreboard.progress()

    def train(self) -> Iterator[UpdateReport]:
        """Yield after each update, until a stop condition is met."""
        spec, board = self.spec, self.scoreboard
        began = time.perf_counter() - board.seconds
        while not board.stop_reason(spec.stop):
            with one_thread():
                policy = self.learner.policy.freeze()
                batch = self.play(policy)
                decay = board.budget_left(spec.stop) if spec.hyperparameters.lr_schedule == "linear" else 1.0
                diagnostics = self.learner.learn(batch, decay)
                episodes = board.record(batch, diagnostics.entropy)
            self._take_stock(policy)
            board.seconds = time.perf_counter() - began
            yield UpdateReport(board.metrics(diagnostics), episodes)

    def play(self, policy: FrozenPolicy) -> Batch:
        actor = Actor.of(policy)
        return Batch(self.runner.run(actor, self.quota, greedy=False), actor, self.device.TORCH)

    def _take_stock(self, policy: FrozenPolicy) -> None:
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
        last = policy = self.learner.policy.freeze()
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
            warnings=list(caveats(self.spec, self.scoreboard, scores, discrete=not len(policy.std))),
            kept="last" if policy is last else "best",
            steps_to_target=self.scoreboard.steps_to_target,
            engine=self._engine(),
            restarted_episodes=self.scoreboard.restarted_episodes,
            versions=_versions(),
        )

    def _score(self, entrants: list[tuple[FrozenPolicy, bool]], lanes: Array) -> list[Score]:
        episodes = self.spec.evaluation.episodes
        return evaluation.score(self.task, entrants, episodes, lanes, self.heartbeat, self.cores)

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
        parts |= {"runner": self.runner.state(), "proven": self.proven.arrays}
        if self.best is not None:
            parts["best"] = self.best.arrays
        notes = self.spec.hyperparameters.model_dump(include={"optimizer", "value_hidden_sizes"})
        notes |= {"scoreboard": asdict(self.scoreboard), "spaces": self.task.spaces.described()}
        return Checkpoint(parts, notes).to_bytes()

    def restore(self, data: bytes) -> None:
        """Go on exactly as the run that wrote this checkpoint would have."""
        saved = Checkpoint.from_bytes(data)
        for name, part in self.learner.parts().items():
            checkpoint.load(part, saved.parts.get(name, {}))
        self.proven = replace(self.proven, arrays=saved.parts["proven"])
        self.best = replace(self.proven, arrays=saved.parts["best"]) if "best" in saved.parts else None
        self.scoreboard = Scoreboard(**saved.notes["scoreboard"])
        self.scoreboard.restarted_episodes += self.runner.restore(saved.parts["runner"])

    def inherit(self, data: bytes, published: bytes | None = None) -> None:
        """Begin from another run's checkpoint, but with the `policy.safetensors` that it published, if any.

        A critic of another shape, or an optimiser of another kind, starts afresh.
        """
        saved, learner, settings = Checkpoint.from_bytes(data), self.learner, self.spec.hyperparameters
        for name, space in self.task.spaces.described().items():
            if space != saved.notes["spaces"][name]:
                raise EnvError(f"these env_kwargs change the {name} that from_job's policy was trained for")
        same_optimizer = saved.notes["optimizer"] == settings.optimizer
        checkpoint.load(learner.policy, saved.parts["policy"])
        if same_optimizer:
            checkpoint.load(learner.optimizer, saved.parts.get("optimizer", {}))
        if learner.critic and saved.notes["value_hidden_sizes"] == settings.value_hidden_sizes:
            checkpoint.load(learner.critic, saved.parts["critic"], but="" if same_optimizer else "optimizer")

        arrays = safetensors.numpy.load(published) if published else learner.policy.freeze().arrays
        if settings.initial_std:
            arrays["std"] = np.full_like(arrays["std"], settings.initial_std)
        self.proven = replace(self.proven, arrays=arrays)
        learner.policy.thaw(self.proven)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("reinforced", "torch", "numba", "numpy", "gymnasium")}
