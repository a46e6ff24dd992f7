"""What is known of an environment without importing it."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter

from reinforced.spec.validation import SpecError, suggest


class EnvInfo(BaseModel):
    """An environment that can be asked for."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str
    observation_space: str
    action_space: str
    observation_size: int
    """Length of the flattened observation."""
    output_size: int
    """Outputs of the policy network."""
    max_episode_steps: int | None
    reward_threshold: float | None
    kwargs: dict[str, JsonValue]
    """The allowed `env_kwargs`, with their defaults."""
    registered: list[str] = []
    """Those of them that its registration sets. A job's spec records their values."""
    action_mask: bool
    """Whether it publishes `info["action_mask"]`."""
    compiled: bool
    """Whether its rollouts run as compiled code."""
    extra: str | None = None
    """The extra of this package that installs it."""

    @property
    def is_continuous(self) -> bool:
        return self.action_space.startswith("Box")

    @property
    def is_tabular(self) -> bool:
        return self.observation_space.startswith("Discrete")


Catalogue = Mapping[str, EnvInfo]


@cache
def shipped() -> Catalogue:
    """Gymnasium's own environments, as `python -m reinforced.agent.survey` lists them."""
    listing = files(__package__).joinpath("catalogue.json").read_bytes()
    return {env.id: env for env in TypeAdapter(list[EnvInfo]).validate_json(listing)}


def find(env_id: str, catalogue: Catalogue) -> EnvInfo:
    """Look an id up, in any letter case. Nothing is imported."""
    if env_id in catalogue:
        return catalogue[env_id]
    wanted = env_id.strip().lower()
    matches = [env for env in catalogue.values() if env.id.lower() == wanted]
    if len(matches) == 1:
        return matches[0]
    raise SpecError.at("env", env_id, _why_unknown(wanted, catalogue))


def _why_unknown(wanted: str, catalogue: Catalogue) -> str:
    if ":" in wanted:
        return (
            "an id of the form module:Env would import code; "
            "name the module in REINFORCED_ENV_MODULES on the workers and ask for the plain id"
        )
    for env in shipped().values():
        if env.id.lower() == wanted and env.extra:
            where = ", with Python 3.13 or earlier and not on Linux on arm64" if env.extra == "box2d" else ""
            return f"no worker has {env.id}; install the extra reinforced[{env.extra}] on one{where}"
    known = {**shipped(), **catalogue}
    if versions := [other for other in known if _family(other) == _family(wanted)]:
        latest = max(versions, key=lambda other: (len(other), other))
        return f"this version is retired or unknown; use {latest}"
    return f"unknown environment; {suggest(wanted, known)}"


def _family(env_id: str) -> str:
    name, _, version = env_id.lower().rpartition("-v")
    return name if version.isdigit() else env_id.lower()
