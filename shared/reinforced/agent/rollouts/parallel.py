"""Gymnasium environments on several cores: helper processes each play a share of the lanes.

They meet once per rollout, not once per step, and the result is that of one process playing all lanes.
"""

import multiprocessing
import signal
import time
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import numpy as np

from reinforced.agent.errors import Diverged, EnvError
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array
from reinforced.agent.rollouts.general import GeneralRunner
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.steps import Steps
from reinforced.agent.run.heartbeat import Heartbeat
from reinforced.environments.task import Task


class ParallelRunner:
    def __init__(self, task: Task, keys: Array, horizon: int, heartbeat: Heartbeat, processes: int) -> None:
        edges = [len(keys) * index // processes for index in range(processes + 1)]
        self.shares = [slice(*pair) for pair in pairwise(edges)]
        self.steps = Steps.create(Lanes.create(keys, task.spaces, task.masked), task.spaces.layout(), horizon)
        with ExitStack() as stack:
            self.helpers = [
                stack.enter_context(closing(_Helper(task, keys[share], horizon, heartbeat)))
                for share in self.shares[1:]
            ]
            self.local = stack.enter_context(
                closing(GeneralRunner(task, keys[self.shares[0]], horizon, heartbeat))
            )
            self.opened = stack.pop_all()

    def _everywhere(self, method: str, arguments: list[tuple[Any, ...]]) -> list[Any]:
        for helper, theirs in zip(self.helpers, arguments[1:], strict=True):
            helper.ask(method, theirs)
        return [getattr(self.local, method)(*arguments[0]), *(helper.answer() for helper in self.helpers)]

    def run(self, actor: Actor, quota: Array, greedy: bool) -> Steps:
        parts = self._everywhere("run", [(actor, quota[share], greedy) for share in self.shares])
        for share, part in zip(self.shares, parts, strict=True):
            for whole, array in zip(self.steps, part.trimmed(), strict=True):
                whole[(share, *map(slice, array.shape[1:]))] = array
        return self.steps

    def state(self) -> dict[str, Array]:
        parts = self._everywhere("state", [()] * len(self.shares))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def restore(self, state: dict[str, Array]) -> int:
        commands = np.split(
            state["commands"], [state["age"][: share.start].sum() for share in self.shares[1:]]
        )
        parts = [
            ({name: state[name][share] for name in Lanes._fields} | {"commands": played},)
            for share, played in zip(self.shares, commands, strict=True)
        ]
        return sum(self._everywhere("restore", parts))

    def close(self) -> None:
        self.opened.close()


class _Helper:
    def __init__(self, task: Task, keys: Array, horizon: int, heartbeat: Heartbeat) -> None:
        # A fork server has none of this process's threads or CUDA state.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["reinforced.agent.rollouts.preload"])
        self.env_id, self.heartbeat = task.id, heartbeat
        self.connection, theirs = context.Pipe()
        # cloudpickle, so that an environment defined in a notebook arrives too.
        self.process = context.Process(target=_serve, args=(theirs, cloudpickle.dumps(task), keys, horizon))
        self.process.start()
        theirs.close()

    def ask(self, method: str, arguments: tuple[Any, ...]) -> None:
        with suppress(ConnectionError):  # `answer` says why it is gone
            self.connection.send((method, arguments))

    def answer(self) -> Any:
        try:
            while (reply := self.connection.recv()) is None:
                self.heartbeat()
        except (EOFError, ConnectionError):
            self.process.join()
            raise EnvError(
                f"{self.env_id} ended its process with exit code {self.process.exitcode}"
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        self.connection.close()
        self.process.join(0.2)
        self.process.kill()
        self.process.join()


def _serve(connection: Connection, task: bytes, keys: Array, horizon: int) -> None:
    """A helper's life: answer calls until the trainer hangs up. None is a sign of life."""
    # A signal to the whole process group is meant for the trainer, which needs us to finish its update.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    due = 0.0

    def heartbeat() -> None:
        nonlocal due
        if (now := time.monotonic()) > due:
            due = now + 0.25
            connection.send(None)

    with suppress(EOFError, ConnectionError):
        try:
            with closing(GeneralRunner(cloudpickle.loads(task), keys, horizon, heartbeat)) as runner:
                while True:
                    method, arguments = connection.recv()
                    reply = getattr(runner, method)(*arguments)
                    connection.send(reply.trimmed() if isinstance(reply, Steps) else reply)
        except (Diverged, EnvError, MemoryError) as error:
            connection.send(error)
