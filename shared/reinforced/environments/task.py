"""An environment as one job uses it."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import gymnasium
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, TimeLimit

from reinforced.agent.errors import EnvError, blaming
from reinforced.compiled import CompiledEnv
from reinforced.encoding import mask_in, shown
from reinforced.environments import factory
from reinforced.environments.catalogue import shipped
from reinforced.environments.dynamics import compiled_form, why_plain
from reinforced.environments.spaces import Spaces, observation_keys
from reinforced.spec import Spec
from reinforced.spec.defaults import GENERAL_MAX_EPISODE_STEPS
from reinforced.spec.documents import merged

MaskSource = Literal["info", "observation", "method"]


class Habits(NamedTuple):
    """How instances must be handled. `reinforced.environments.trial` finds that out."""

    seeded_each: bool = True  # every `reset` gets a seed, and not only an instance's first
    remembers: bool = False  # an episode depends on those before it
    shares_process: bool = True
    publishes_mask: bool = False
    global_numpy: bool = False  # it uses `np.random.*`
    global_random: bool = False  # or `random.*`


class Recipe(NamedTuple):
    """What a job asks of an environment."""

    id: str
    kwargs: dict[str, Any]
    cap: int | None  # None for the environment's own limit
    masked: bool | None = False  # None if no mask was found
    ignored: Sequence[str] = ()
    records_metrics: bool = False

    @classmethod
    def of(cls, spec: Spec) -> "Recipe":
        settings = spec.hyperparameters
        if spec.seed is None or settings.max_episode_steps is None:
            raise ValueError("the spec is incomplete; pass it through reinforced.agent.survey.complete")
        cap, masked, ignored = settings.max_episode_steps, settings.action_mask, settings.ignored_observations
        return cls(spec.env, spec.env_kwargs, cap, masked, ignored, bool(spec.record_metrics))

    def registration(self) -> EnvSpec:
        cap = self.cap or gymnasium.spec(self.id).max_episode_steps or GENERAL_MAX_EPISODE_STEPS
        return factory.customized(self.id, self.kwargs, cap)

    def make(self) -> factory.Env:
        with blaming(self.id):
            return factory.make(self.registration())


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    spaces: Spaces
    observation_keys: dict[str, bool]
    compiled: bool
    has_twin: bool  # it is one of Gymnasium's, and we have written it again to be compiled
    why_plain: str | None  # although it is a CompiledEnv
    own_limit: int | None  # of steps in an episode
    reward_threshold: float | None
    mask_source: MaskSource | None
    habits: Habits

    @classmethod
    def of(cls, recipe: Recipe, env: factory.Env) -> "Task":
        """From a new instance, which this may reset."""
        with blaming(recipe.id):
            _ensure_suitable(recipe.id, env)
            registered, spaces = gymnasium.spec(recipe.id), Spaces.of(env, recipe.ignored)
            masked = recipe.masked and len(spaces.layout().choices) > 0
            source, threshold = _mask_source(recipe.id, env) if masked else None, registered.reward_threshold
            return cls(
                recipe,
                spaces,
                observation_keys(env.observation_space),
                compiled := compiled_form(recipe.registration(), env) is not None,
                compiled and not isinstance(env.unwrapped, CompiledEnv),
                why_plain(env) if isinstance(env.unwrapped, CompiledEnv) else None,
                _own_limit(registered.max_episode_steps, env),
                threshold if threshold is not None and math.isfinite(threshold) else None,
                (source or "info") if masked else None,  # some publish one only after the first step
                Habits(publishes_mask=source is not None),
            )

    @property
    def id(self) -> str:
        return self.recipe.id

    @property
    def cap(self) -> int:
        return self.recipe.cap or self.own_limit or GENERAL_MAX_EPISODE_STEPS

    def with_arguments(self, changes: dict[str, Any]) -> Recipe:
        """A limit that is the environment's own may depend on them."""
        cap = None if self.cap == self.own_limit else self.cap
        return self.recipe._replace(kwargs=merged(self.recipe.kwargs, changes), cap=cap)

    @property
    def masked(self) -> bool:
        return self.mask_source is not None

    @property
    def is_own(self) -> bool:
        return self.id not in shipped()

    @property
    def cut_at(self) -> float:
        """The length at which a truncated episode was cut by us."""
        return math.inf if self.cap == self.own_limit else self.cap


def first_of(env_id: str, outcome: Any) -> tuple[Any, dict[str, Any]]:
    """What `reset` returned."""
    if not (isinstance(outcome, tuple | list) and len(outcome) == 2 and isinstance(outcome[1], dict)):
        raise EnvError(
            f"{env_id}'s reset should return (observation, info), with info a dict, not {shown(outcome)}"
        )
    return outcome[0], outcome[1]


def _ensure_suitable(env_id: str, env: factory.Env) -> None:
    for layer in *factory.wrappers(env), env.unwrapped:
        if isinstance(layer, NormalizeObservation | NormalizeReward):
            lost = "be in the policy" if isinstance(layer, NormalizeObservation) else "let scores be compared"
            raise EnvError(
                f"{env_id} is wrapped in {type(layer).__name__}, whose running statistics would not {lost}; "
                "remove it, since the service normalises by itself"
            )
        try:
            inspect.signature(layer.reset).bind(seed=0, options=None)
        except TypeError:
            raise EnvError(
                f"{env_id} has {type(layer).__name__}.reset{inspect.signature(layer.reset)}, but needs "
                "reset(self, *, seed=None, options=None), which begins with super().reset(seed=seed)"
            ) from None


def _own_limit(registered: int | None, env: factory.Env) -> int | None:
    """The outermost TimeLimit is ours, in place of the registered one. A factory may have added more."""
    inner = [layer._max_episode_steps for layer in factory.wrappers(env) if isinstance(layer, TimeLimit)][1:]
    return min((limit for limit in (registered, *inner) if limit and limit > 0), default=None)


def _mask_source(env_id: str, env: factory.Env) -> MaskSource | None:
    observation, info = first_of(env_id, env.reset(seed=0))
    if mask_in(info) is not None:
        return "info"
    if mask_in(observation) is not None:
        return "observation"
    return "method" if env.has_wrapper_attr("action_masks") else None
