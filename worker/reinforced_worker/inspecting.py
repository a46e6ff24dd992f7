"""In a process that is thrown away: what a module registers, or what an environment is like."""

import os
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import gymnasium

from reinforced.agent.errors import EnvError
from reinforced.environments import inspection
from reinforced.environments.code import Code
from reinforced.forks import ForkServer, flush_output
from reinforced.spec.validation import SpecError
from reinforced_worker import stamps
from reinforced_worker.isolation import isolate, load
from reinforced_worker.messages import INSPECTOR_OUTPUT, Finding


def list_ids(pipe: Connection, code: Code) -> None:
    _begin(code)
    before = dict(gymnasium.registry)
    try:
        load(code)
        found = Finding(ids=[key for key, each in gymnasium.registry.items() if each is not before.get(key)])
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(code.entry, error).faults)
    flush_output()
    pipe.send_bytes(found.model_dump_json().encode())


def inspect(pipe: Connection, code: Code, env_id: str, kwargs: dict[str, Any]) -> None:
    _begin(code)
    forks = ForkServer.here(partial(load, code))
    try:
        load(code)
        found = Finding(env=inspection.inspect(env_id, kwargs, forks))
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(env_id, error).faults)
    except SpecError as error:
        found = Finding(faults=error.faults)
    flush_output()
    pipe.send_bytes(found.model_dump_json().encode())


def _begin(code: Code) -> None:
    isolate("inspector", os.open(code.folder / INSPECTOR_OUTPUT, os.O_WRONLY | os.O_CREAT | os.O_APPEND))
    stamps.record(code.folder)
