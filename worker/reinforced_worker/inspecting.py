"""In a process that is thrown away: what a module registers, or what an environment is like."""

from multiprocessing.connection import Connection
from typing import Any

import gymnasium

from reinforced.agent.errors import EnvError
from reinforced.environments import inspection
from reinforced.environments.code import Code
from reinforced.forks import ForkServer
from reinforced.spec.validation import SpecError
from reinforced_worker import channel, stamps
from reinforced_worker.messages import Finding
from reinforced_worker.workspace import Workspace


def list_ids(pipe: Connection, output: int, workspace: Workspace) -> None:
    assert workspace.code
    _begin(workspace, output)
    before = dict(gymnasium.registry)
    try:
        workspace.load()
        found = Finding(ids=[key for key, each in gymnasium.registry.items() if each is not before.get(key)])
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(workspace.code.entry, error).faults)
    channel.send(pipe, found)


def inspect(pipe: Connection, output: int, workspace: Workspace, env_id: str, kwargs: dict[str, Any]) -> None:
    _begin(workspace, output)
    forks = ForkServer.here(workspace.load)
    try:
        workspace.load()
        found = Finding(env=inspection.inspect(env_id, kwargs, forks))
    except EnvError as error:
        found = Finding(faults=inspection.Unfit(env_id, error).faults)
    except SpecError as error:
        found = Finding(faults=error.faults)
    channel.send(pipe, found)


def _begin(workspace: Workspace, output: int) -> None:
    workspace.enter("inspector", output)
    if isinstance(workspace.code, Code):  # a bundle cannot change
        stamps.record(workspace.code.folder)
