"""What a run reports: its progress, its history and its result."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

StopReason = Literal["target_return", "max_steps", "max_episodes", "max_seconds"]

# numpy dtype of the reward history. `step` counts the run's steps up to the episode's last one.
EPISODE_FIELDS = [("step", "<i8"), ("return", "<f8"), ("length", "<i4")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class UpdateMetrics(NamedTuple):
    update: int
    """Counts from 1."""
    step: int
    """Environment steps so far."""
    episode: int
    """Episodes finished so far."""
    loss: float
    """The policy's surrogate loss. Its gradient means something; its value does not."""
    entropy: float
    """Mean entropy of the policy over a sample of the batch, in nats."""
    grad_norm: float
    """Norm of the policy's gradient, before clipping."""
    value_loss: float | None
    """The critic's mean squared error before it learned from the batch, in units of the returns' variance."""
    mean_return: float | None
    """As in `Progress`."""
    seconds: float
    """Training time so far."""
    kl: float | None = None
    """How far the update moved the policy: the mean KL divergence over that sample, in nats."""
    explained_variance: float | None = None
    """The share of the returns' variance that the critic predicted, before it learned from them."""


class Progress(Record):
    steps: int = 0
    episodes: int = 0
    updates: int = 0
    mean_return: float | None = None
    """Mean over the fewest latest whole updates that hold 100 episodes, or over all so far."""
    seconds: float = 0.0
    """Training time, over all attempts."""
    steps_per_second: float = 0.0
    evaluating: bool = False
    """Training is over, and the policy is being scored."""


class Score(Record):
    mean: float
    std: float
    episodes: int


class Scores(Record):
    greedy: Score
    sampled: Score


class Caveat(Record):
    code: str
    """`target_missed` or `collapsed`. Later releases may add more."""
    message: str
    """What happened, and what to change."""


class Result(Record):
    stop_reason: StopReason
    evaluation: Scores
    kept: Literal["best", "last"]
    """Which policy was evaluated and published."""
    steps_to_target: int | None
    """When the training mean first reached the target or, without one, the environment's threshold."""
    engine: Literal["compiled", "cuda", "gymnasium"]
    """What stepped the environment."""
    restarted_episodes: int = 0
    """Episodes begun again after a resume, because the environment did not repeat itself."""
    warnings: list[Caveat] = []
    """Why the policy may disappoint, although the job ran to its end."""
    versions: dict[str, str]
