"""In a process that is thrown away: what a module registers, or what an environment is like."""

from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import gymnasium

from reinforced.agent.errors import EnvError
from reinforced.environments import inspection
from reinforced.environments.code import Code
from reinforced.forks import ForkServer
from reinforced.spec.validation import SpecError
from reinforced_worker.isolation import isolate, load
from reinforced_worker.messages import Finding


def list_ids(pipe: Connection, code: Code) -> None:
    isolate("inspector")
    before = dict(gymnasium.registry)
    try:
        load(code)
        found = Finding(ids=[key for key, each in gymnasium.registry.items() if each is not before.get(key)])
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(code.entry, error).faults)
    pipe.send_bytes(found.model_dump_json().encode())


def inspect(pipe: Connection, code: Code, env_id: str, kwargs: dict[str, Any]) -> None:
    isolate("inspector")
    forks = ForkServer.here(partial(load, code))
    try:
        load(code)
        found = Finding(env=inspection.inspect(env_id, kwargs, forks))
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(env_id, error).faults)
    except SpecError as error:
        found = Finding(faults=error.faults)
    pipe.send_bytes(found.model_dump_json().encode())
