"""What is known of an environment without importing it."""

import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from importlib.resources import files

from pydantic import BaseModel, ConfigDict, JsonValue, TypeAdapter

from reinforced.spec.validation import SpecError, suggest


class EnvInfo(BaseModel):
    """An environment that can be asked for."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)

    id: str
    inspected: bool = True
    """False until someone has asked for it. The other fields are blank until then."""
    observation_space: str = ""
    action_space: str = ""
    observation_size: int = 0
    """Length of the flattened observation."""
    output_size: int = 0
    """Outputs of the policy network."""
    observation_keys: list[str] = []
    """The keys of a Dict observation. Nested ones are joined by dots."""
    unreadable: list[str] = []
    """Those of them that no policy can read, such as text."""
    max_episode_steps: int | None = None
    reward_threshold: float | None = None
    kwargs: dict[str, JsonValue] = {}
    """The allowed `env_kwargs`, with their defaults."""
    registered: list[str] = []
    """Those of them that its registration sets. A job's spec records their values."""
    action_mask: bool = False
    """Whether it publishes a mask."""
    shares_process: bool = True
    """Whether several instances can run in one process."""
    compiled: bool = False
    """Whether its rollouts run as compiled code."""
    extra: str | None = None
    """The extra of this package that installs it."""
    module: str | None = None
    """The entry of `REINFORCED_ENV_MODULES` that registers it."""
    code: str | None = None
    """Or the bundle that holds it."""

    @property
    def is_own(self) -> bool:
        """Whether it is the user's, and not one that comes with Gymnasium."""
        return self.id not in shipped()

    @property
    def is_continuous(self) -> bool:
        return self.action_space.startswith("Box")

    @property
    def is_tabular(self) -> bool:
        return self.observation_space.startswith("Discrete")


Catalogue = Mapping[str, EnvInfo]
# Says what an id, in any letter case, is like with some `env_kwargs` and `code`. Raises SpecError.
LookUp = Callable[[str, dict[str, JsonValue], str | None], EnvInfo]


@cache
def shipped() -> Catalogue:
    """Gymnasium's own environments, as `python -m reinforced.agent.survey` lists them."""
    listing = files(__package__).joinpath("catalogue.json").read_bytes()
    return {env.id: env for env in TypeAdapter(list[EnvInfo]).validate_json(listing)}


def listed_in(catalogue: Catalogue) -> LookUp:
    return lambda env_id, *_: catalogue[find(env_id, catalogue)]


def is_bundled(env_id: str) -> bool:
    """Whether it is one that only `code` can supply."""
    return ":" in env_id


def bundled_id(text: str) -> str:
    """`module:Name`, where the module may have been written as its file."""
    file, _, name = map(str.strip, text.partition(":"))
    module = re.sub(r"[/\\]", ".", file.removesuffix(".py").removeprefix("./"))
    if not (name and re.fullmatch(r"[\w -]+(\.[\w -]+)*", module)):
        raise SpecError.at("env", text, "with code, it should be module:Class or module:Id, as in shop:Shop")
    return f"{module}:{name}"


def spelt(env_id: str, ids: Collection[str]) -> str | None:
    """The one of `ids` that is meant, in any letter case."""
    if env_id in ids:
        return env_id
    matches = [other for other in ids if other.lower() == env_id.strip().lower()]
    return matches[0] if len(matches) == 1 else None


def find(env_id: str, ids: Collection[str]) -> str:
    if found := spelt(env_id, ids):
        return found
    raise SpecError.at("env", env_id, why_unknown(env_id, ids))


def why_unknown(env_id: str, ids: Collection[str]) -> str:
    wanted = env_id.strip().lower()
    if is_bundled(wanted):
        return (
            "an id of the form module:Env would import code; send that with --code, "
            "or name the module in REINFORCED_ENV_MODULES on the workers and ask for the plain id"
        )
    for env in shipped().values():
        if env.id.lower() == wanted and env.extra:
            where = ", with Python 3.13 or earlier and not on Linux on arm64" if env.extra == "box2d" else ""
            return f"no worker has {env.id}; install the extra reinforced[{env.extra}] on one{where}"
    known = dict.fromkeys([*shipped(), *ids])
    if versions := [other for other in known if _family(other) == _family(wanted)]:
        latest = max(versions, key=lambda other: (len(other), other))
        return f"this version is retired or unknown; use {latest}"
    return f"unknown environment; {suggest(wanted, known)}"


def _family(env_id: str) -> str:
    name, _, version = env_id.lower().rpartition("-v")
    return name if version.isdigit() else env_id.lower()
