"""The job spec, declared once: validation, OpenAPI, CLI options, the form and the manual come from it.

The defaults here are the general ones. `reinforced.spec.resolve` lays presets and tuned defaults over them.
"""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    model_validator,
)

from reinforced.spec import limits
from reinforced.spec.documents import plain, unquoted


def _whole(value: Any) -> Any:
    value = unquoted(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def is_digest(text: str) -> bool:
    return bool(re.fullmatch("[0-9a-fA-F]{64}", text))


def _digest(text: str) -> str:
    if not is_digest(text):
        raise ValueError("should be a bundle's SHA-256; to send a file or a folder, use --code or code=")
    return text


AnyCase = BeforeValidator(_lower)
Unquoted = BeforeValidator(unquoted)
Whole = BeforeValidator(_whole)
Seed = Annotated[int, Field(ge=0, le=limits.MAX_SEED), Whole]
Count = Annotated[int, Field(ge=1, le=limits.MAX_STEPS), Whole]
Rate = Annotated[float, Field(gt=0, le=1e6), Unquoted]
Fraction = Annotated[float, Field(ge=0, le=1), Unquoted]
Switch = Annotated[bool, Unquoted]
Width = Annotated[int, Field(ge=1, le=limits.MAX_WIDTH), Whole]
Widths = Annotated[list[Width], Field(max_length=limits.MAX_LAYERS)]
Text = Annotated[str, StringConstraints(max_length=limits.MAX_TEXT, pattern=r"^[^\x00-\x1f\x7f]*$")]
Digest = Annotated[str, AfterValidator(_digest), AnyCase]
Tags = Annotated[list[Text], Field(max_length=limits.MAX_TAGS)]
Arguments = Annotated[dict[Text, JsonValue], Field(max_length=limits.MAX_KWARG_ITEMS)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, document: Any) -> Any:
        """A field that is left empty, as `name:` is in YAML, is left out."""
        if not isinstance(document, dict):
            return document
        return {
            name: plain(value)
            for name, value in document.items()
            if value is not None or cls._takes_null(name)
        }

    @classmethod
    def _takes_null(cls, name: str) -> bool:
        field = cls.model_fields.get(name)
        return field is None or type(None) in get_args(field.annotation)


class Hyperparameters(Section):
    """How the policy is shaped and how it learns."""

    hidden_sizes: Widths = [64, 64]
    """Widths of the policy's hidden layers. An empty list gives a linear policy."""
    activation: Annotated[Literal["tanh", "relu"], AnyCase] = "tanh"
    """Activation of the hidden layers, in the policy and the critic."""
    optimizer: Annotated[Literal["natural", "adam", "rmsprop", "sgd"], AnyCase] = "natural"
    """`natural` is a natural gradient for the policy, and Adam for the critic.
    The others train both, with torch's default settings."""
    max_kl: Annotated[float, Field(ge=1e-6, le=10), Unquoted] | None = 0.015
    """With `natural`: how far an update may move the policy, as a mean KL divergence in nats."""
    learning_rate: Rate | None = 0.003
    """With the other optimisers: step size of the policy.
    Setting it replaces a default `natural` by `adam`."""
    lr_schedule: Annotated[Literal["constant", "linear"], AnyCase] = "linear"
    """`linear` shrinks the policy's and the critic's steps to zero over the step or episode budget."""
    gamma: Fraction = 0.99
    """Discount factor."""
    returns: Annotated[Literal["episode", "to_go", "weighted_to_go"], AnyCase] = "to_go"
    """What weighs step t: the episode's return G_0, the return to go G_t, or gamma^t G_t."""
    baseline: Annotated[Literal["none", "mean", "value"], AnyCase] = "value"
    """What is subtracted from the return: nothing, the other episodes' mean, or a learned V(s)."""
    gae_lambda: Fraction | None = 0.9
    """With the `value` baseline: 1 is plain Monte Carlo, and less leans on the critic."""
    final_gae_lambda: Fraction | None = None
    """`gae_lambda` moves to this over the budget, so that the critic's bias fades. It is 1 where there are
    no tuned defaults. Setting `gae_lambda` alone keeps that constant."""
    value_learning_rate: Rate | None = 0.001
    """With the `value` baseline: step size of the critic."""
    value_hidden_sizes: Widths | None = [64, 64]
    """With the `value` baseline: widths of the critic's hidden layers."""
    value_steps: Annotated[int, Field(ge=1, le=256), Whole] | None = 32
    """With the `value` baseline: the critic's gradient steps per batch.
    Each is on an equal share of the batch, and on an eighth at least."""
    update: Annotated[Literal["batch", "per_step"], AnyCase] = "batch"
    """One gradient step per batch, or one per time step, in order, at the current weights."""
    loss_average: Annotated[Literal["steps", "episodes"], AnyCase] | None = "steps"
    """With `batch` updates: divide the summed loss by the number of steps or of episodes."""
    episodes_per_update: Count | None = None
    """Learn from exactly this many whole episodes at a time. Excludes `steps_per_update`."""
    steps_per_update: Count | None = 2048
    """Learn from this many steps at a time, a multiple of `num_envs`. Cuts episodes."""
    num_envs: Annotated[int, Field(ge=1, le=limits.MAX_ENVS), Whole] = 16
    """Environments stepped together."""
    max_episode_steps: Annotated[int, Field(ge=1, le=limits.MAX_EPISODE_STEPS), Whole] | None = None
    """Episodes are truncated at this length. Defaults to the environment's own limit, or else 100,000."""
    normalize_advantages: Switch = True
    """Give each batch's advantages mean 0 and standard deviation 1."""
    normalize_observations: Switch = True
    """Standardise observations by their running mean and variance. The exported policy does it too."""
    entropy_coef: Annotated[float, Field(ge=0, le=1e6), Unquoted] = 0.0
    """Weight of the entropy bonus."""
    max_grad_norm: Rate | None = None
    """Scale the policy's gradient down to this norm when it is longer."""
    initial_std: Annotated[float, Field(ge=1e-3, le=1e3), Unquoted] | None = 0.4
    """Continuous actions: the first standard deviation, as a share of half the action's range.
    With `from_job`, null keeps the one that was learned."""
    action_mask: Switch | None = None
    """Obey the environment's action mask: in training, evaluation and the exported policy.
    On by default if an environment of your own has one."""
    ignored_observations: Annotated[list[Text], Field(max_length=limits.MAX_KWARG_ITEMS)] = []
    """Keys of a Dict observation that the policy does not see. Those that it cannot read are always added."""


class Stop(Section):
    """When training ends: at the end of the update in which the first of these is met.

    Setting any of them switches the default target off. Steps or episodes replace the default budget.
    """

    max_steps: Count | None = None
    """Budget of environment steps."""
    max_episodes: Count | None = None
    """Budget of episodes."""
    max_seconds: Annotated[float, Field(gt=0, le=limits.MAX_SECONDS), Unquoted] | None = None
    """Budget of training time, over all attempts."""
    target_return: Annotated[float, Unquoted] | None = None
    """Mean training return to reach, over the fewest latest whole updates that hold 100 episodes."""
    target_score: Annotated[float, Unquoted] | None = None
    """Score to reach in an evaluation during training: of `evaluation.metric`, or else the return."""


class Evaluation(Section):
    """How the trained policy is scored, on seeds that training never saw."""

    episodes: Annotated[int, Field(ge=1, le=limits.MAX_EVALUATION_EPISODES), Whole] = 100
    """Episodes to score in each mode."""
    seed: Seed = 0
    """Seed of the evaluation episodes. Jobs that share it meet the same starting states."""
    mode: Annotated[Literal["greedy", "sampled"], AnyCase] = "greedy"
    """Which score ranks policies: always taking the likeliest action, or sampling."""
    metric: Text | None = None
    """Rank policies by this number from `info`, in place of the return."""
    direction: Annotated[Literal["maximize", "minimize"], AnyCase] = "maximize"
    """Whether more or less of `metric` is better."""
    env_kwargs: Arguments = {}
    """Arguments that evaluation lays over the job's own, such as held-out data."""
    every_steps: Count | None = None
    """Also evaluate during training, this many steps apart.
    With `target_score`, it defaults to a twentieth of the step budget."""

    @property
    def sign(self) -> int:
        """A score times this is higher when it is better."""
        return 1 if self.direction == "maximize" else -1


class Spec(Section):
    """A training job. What it leaves out takes a default that depends on the environment."""

    env: Text = ""
    """A Gymnasium environment id, such as `CartPole-v1`. With `code`, `module:Class` or `module:Id`.
    Required, unless `from_job` supplies it."""
    code: Digest | None = None
    """The SHA-256 of a bundle that was sent to `POST /v1/code`. It holds the environment."""
    env_kwargs: Arguments = {}
    """Arguments of the environment, from those that `/v1/envs` lists."""
    preset: Annotated[Literal["classic", "trajectory", "textbook"], AnyCase] | None = None
    """A named algorithm that fixes every hyperparameter which the request leaves out."""
    from_job: Text | None = None
    """Id of a finished job to train on from, starting with the policy that it published.
    It supplies whatever the request leaves out."""
    evaluate_only: Switch = False
    """Score the policy of `from_job` as it is, without training."""
    record_metrics: Switch | None = None
    """Record the numbers in `info` at each episode's end. On by default for an environment of your own."""
    seed: Seed | None = None
    """Seed of the run. Drawn at random when left out."""
    device: Annotated[Literal["cpu", "cuda"], AnyCase] = "cpu"
    """Where to train. A `cuda` job waits for a worker with a GPU."""
    name: Text = ""
    """A label for people."""
    tags: Tags = []
    """Labels to filter jobs by."""
    hyperparameters: Hyperparameters = Hyperparameters()
    stop: Stop = Stop()
    keep: Annotated[Literal["best", "last"], AnyCase] = "best"
    """`best` tries the last policy against some earlier ones, on validation seeds, and keeps the winner."""
    evaluation: Evaluation = Evaluation()
