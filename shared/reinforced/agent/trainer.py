"""The training loop: play, learn, keep score.

with Trainer(complete({"env": "CartPole-v1"})) as trainer:
    for update in trainer.train():
        print(update.metrics)
    result, files = trainer.finish(), trainer.artifacts()
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import cache
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import safetensors.numpy

from reinforced.agent import export
from reinforced.agent.errors import EnvError
from reinforced.agent.kernels import devices
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.kernels.rng import Purpose, keys
from reinforced.agent.learner import Diagnostics, Learner
from reinforced.agent.numbers import on_host
from reinforced.agent.rollouts.batch import Batch
from reinforced.agent.rollouts.choice import Runners, share_out
from reinforced.agent.run import checkpoint
from reinforced.agent.run.caveats import caveats
from reinforced.agent.run.checkpoint import Checkpoint
from reinforced.agent.run.contenders import Contenders
from reinforced.agent.run.evaluation import Examiner
from reinforced.agent.run.frozen import FrozenPolicy
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.agent.run.isolation import our_settings
from reinforced.agent.run.scoreboard import WINDOW, Scoreboard
from reinforced.environments.task import Recipe, Task
from reinforced.environments.trial import studied
from reinforced.forks import ForkServer
from reinforced.outcome import Progress, Result, StopReason, UpdateMetrics
from reinforced.spec import Hyperparameters, Spec, defaults
from reinforced.spec.validation import suggest


class UpdateReport(NamedTuple):
    metrics: UpdateMetrics
    episodes: Array  # with `reinforced.outcome.episode_fields`


class Trainer:
    """One run of a complete spec.

    `heartbeat` is called many times a second, also inside episodes. Raising from it abandons the run.
    `cores` changes only the speed. Helper processes come from `forks`, or else are forked from this one.
    """

    def __init__(
        self, spec: Spec, cores: int = 1, heartbeat: Heartbeat = lambda: None, forks: ForkServer | None = None
    ) -> None:
        recipe, settings, self.spec = Recipe.of(spec), spec.hyperparameters, spec
        assert spec.seed is not None
        self.seed, self.device, self.scoreboard = spec.seed, devices.named(spec.device), Scoreboard()
        self.kept: FrozenPolicy | None = None
        with ExitStack() as stack:
            self.runners = stack.enter_context(closing(Runners(cores, heartbeat, forks)))
            self.task = studied(recipe, self.runners.forks, heartbeat)
            self.held_out = self._held_out()
            with our_settings():
                self.learner = Learner(
                    settings, self.task.spaces, self.seed, self.device, heartbeat, self.runners.team
                )
            self.contenders = Contenders(self.learner.policy.freeze())
            self.quota, horizon = _batch_shape(settings, self.task.cap)
            lanes = keys(self.seed, Purpose.TRAINING, settings.num_envs)
            # A GPU checks no index, so it plays only the environments that we wrote.
            self.playing_on = self.device if self.task.has_twin else devices.named("cpu")
            kept = (
                self.learner.network.worth_keeping(len(lanes) * horizon) if settings.update == "batch" else 0
            )
            self.runner = stack.enter_context(
                closing(self.runners.open(self.task, lanes, horizon, self.playing_on, kept))
            )
            self.monitor = stack.enter_context(self._examiner(self.held_out, self.seed, Purpose.VALIDATION))
            self.opened = stack.pop_all()

    def _held_out(self) -> Task:
        """What the policy is scored on."""
        if not (changes := self.spec.evaluation.env_kwargs):
            return self.task
        task = studied(self.task.with_arguments(changes), self.runners.forks, self.runners.heartbeat)
        if space := task.spaces.why_unlike(self.task.spaces.described()):
            raise EnvError(f"evaluation.env_kwargs change the {space} that the policy is trained for")
        return task

    def _examiner(self, task: Task, seed: int, purpose: Purpose) -> closing[Examiner]:
        return closing(Examiner(task, self.spec.evaluation, seed, purpose, self.runners))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.opened.close()

    @property
    def progress(self) -> Progress:
        return self.scoreboard.progress()

    @property
    def stop_reason(self) -> StopReason | None:
        return "evaluate_only" if self.spec.evaluate_only else self.scoreboard.stop_reason(self.spec.stop)

    def train(self) -> Iterator[UpdateReport]:
        """Yield after each update, until a stop condition is met."""
        spec, board = self.spec, self.scoreboard
        began = time.perf_counter() - board.seconds
        while not self.stop_reason:
            policy = self.learner.policy.freeze()
            batch = self.play(policy)
            with our_settings():
                diagnostics = self.learner.learn(batch, board.budget_left(spec.stop))
                totals, ages, *numbers = on_host(*batch.endings, *diagnostics)
                batch.endings, diagnostics = (totals, ages), Diagnostics(*numbers).checked()
                episodes = board.record(batch, diagnostics.entropy, self.runner, spec.evaluation.metric)
            self._take_stock(policy)
            board.seconds = time.perf_counter() - began
            if (score := self._evaluate_if_due(len(batch))) is not None:
                began = time.perf_counter() - board.seconds  # scoring is not training time
            yield UpdateReport(board.metrics(diagnostics, score), episodes)

    def play(self, policy: FrozenPolicy) -> Batch:
        actor = Actor.of(policy)
        return Batch(self.runner.run(actor, self.quota, greedy=False), actor, self.device.TORCH)

    def _take_stock(self, policy: FrozenPolicy) -> None:
        spec, board, contenders = self.spec, self.scoreboard, self.contenders
        contenders.proven = policy
        if (
            (metric := spec.evaluation.metric)
            and board.episodes >= WINDOW
            and metric not in board.metric_names
        ):
            raise EnvError(
                f"none of {board.episodes:,} episodes ended with {metric} in its info; "
                f"{suggest(metric, board.metric_names)} (If it is rare, give NaN where it has no value.)"
            )
        if spec.keep == "best":
            contenders.set_aside(board.budget_left(spec.stop))
            standing = board.standing(spec.evaluation)
            if standing is not None and (board.best_mean is None or standing >= board.best_mean):
                contenders.best, board.best_mean = policy, standing
        goal = spec.stop.target_return
        if goal is None and spec.stop.target_score is None:
            goal = self.task.reward_threshold
        if board.steps_to_target is None and board.reaches(goal):
            board.steps_to_target = board.steps

    def _evaluate_if_due(self, new_steps: int) -> float | None:
        board, settings, target = self.scoreboard, self.spec.evaluation, self.spec.stop.target_score
        is_last_chance = target is not None and self.stop_reason
        if not (is_last_chance or (settings.every_steps and board.steps % settings.every_steps < new_steps)):
            return None
        board.score = score = self.monitor.ranking(self.learner.policy.freeze(), settings.episodes)
        if score is not None and target is not None and score * settings.sign >= target * settings.sign:
            board.reached_score, board.steps_to_target = True, board.steps
        return score

    def finish(self) -> Result:
        """Choose the policy to keep, and evaluate it."""
        if (stop_reason := self.stop_reason) is None:
            raise RuntimeError("training has not ended; exhaust train() first")
        self.monitor.close()
        last = policy = self.contenders.proven if self.spec.evaluate_only else self.learner.policy.freeze()
        if not self.scoreboard.reached_score:
            # Not on the held-out task, whose score would flatter a policy that was chosen on it.
            with self._examiner(self._for_choosing(), self.seed, Purpose.VALIDATION) as examiner:
                policy = self.contenders.winner(last, examiner, stop_reason == "target_return")
        with self._examiner(self.held_out, self.spec.evaluation.seed, Purpose.EVALUATION) as examiner:
            self.kept, scores = policy, examiner.scores(policy)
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

    def _for_choosing(self) -> Task:
        """Without a time limit, a poor policy may be stuck for ever. That shows long before ours."""
        longest = max(2 * self.scoreboard.longest_episode, defaults.STEPS_PER_EPISODE)
        if self.task.cap != defaults.GENERAL_MAX_EPISODE_STEPS or longest >= self.task.cap:
            return self.task
        return replace(self.task, recipe=self.task.recipe._replace(cap=longest))

    def _engine(self) -> Literal["compiled", "cuda", "gymnasium"]:
        if not self.task.compiled:
            return "gymnasium"
        return "cuda" if self.playing_on is not devices.named("cpu") else "compiled"

    def artifacts(self) -> dict[str, bytes]:
        """The kept policy's files. Before `finish`, those of the best or else the last good policy."""
        policy = self.kept or self.contenders.best or self.contenders.proven
        return export.files(policy, export.describe(self.spec, self.task))

    def checkpoint(self, **notes: Any) -> bytes:
        """Everything that the run needs to go on, and any notes of the caller's. Call it between updates."""
        parts = {name: checkpoint.save(part) for name, part in self.learner.parts().items()}
        parts |= {"runner": self.runner.state()} | self.contenders.parts()
        notes |= self.spec.hyperparameters.model_dump(include={"optimizer", "value_hidden_sizes"})
        notes |= {"scoreboard": asdict(self.scoreboard), "spaces": self.task.spaces.described()}
        return Checkpoint(parts, notes).to_bytes()

    def restore(self, data: bytes) -> None:
        """Go on exactly as the run that wrote this checkpoint would have."""
        saved = Checkpoint.from_bytes(data)
        for name, part in self.learner.parts().items():
            checkpoint.load(part, saved.parts.get(name, {}))
        self.contenders.load(saved.parts)
        self.scoreboard = Scoreboard(**saved.notes["scoreboard"])
        self.scoreboard.restarted_episodes += self.runner.restore(saved.parts["runner"])

    def inherit(self, data: bytes, published: bytes | None = None) -> None:
        """Begin from another run's checkpoint, but with the `policy.safetensors` that it published, if any.

        A critic of another shape, or an optimiser of another kind, starts afresh.
        """
        saved, learner, settings = Checkpoint.from_bytes(data), self.learner, self.spec.hyperparameters
        if space := self.task.spaces.why_unlike(saved.notes["spaces"]):
            raise EnvError(
                f"this env and its env_kwargs change the {space} that from_job's policy was trained for"
            )
        same_optimizer = saved.notes["optimizer"] == settings.optimizer
        checkpoint.load(learner.policy, saved.parts["policy"])
        if same_optimizer:
            checkpoint.load(learner.optimizer, saved.parts.get("optimizer", {}))
        if learner.critic and saved.notes["value_hidden_sizes"] == settings.value_hidden_sizes:
            checkpoint.load(learner.critic, saved.parts["critic"], but="" if same_optimizer else "optimizer")

        arrays = safetensors.numpy.load(published) if published else learner.policy.freeze().arrays
        if settings.initial_std:
            arrays["std"] = np.full_like(arrays["std"], settings.initial_std)
        self.contenders.proven = replace(self.contenders.proven, arrays=arrays)
        learner.policy.thaw(self.contenders.proven)


def _batch_shape(settings: Hyperparameters, cap: int) -> tuple[Array, int]:
    """How many episodes each lane may finish, and how many steps it may take."""
    if settings.steps_per_update:
        horizon = settings.steps_per_update // settings.num_envs
        return np.full(settings.num_envs, horizon), horizon
    quota = share_out(settings.episodes_per_update or 1, settings.num_envs)
    return quota, int(quota[0]) * cap


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("reinforced", "torch", "numba", "numpy", "gymnasium")}
