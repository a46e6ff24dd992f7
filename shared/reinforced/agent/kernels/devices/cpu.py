"""The CPU: compiled kernels, which tests hold to torch's results."""

import threading
from typing import Any, NamedTuple, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from reinforced.agent.kernels import discounting
from reinforced.agent.kernels.accelerator import AcceleratedNetwork
from reinforced.agent.kernels.actor import Actor
from reinforced.agent.kernels.jit import Array, inlined, kernel, portable
from reinforced.agent.kernels.mlp import block, forward_chunk, keep, scratch_for
from reinforced.agent.kernels.passes import NOTHING_KEPT
from reinforced.agent.kernels.team import Team, Ticket, share, take, take_next
from reinforced.agent.policy import network
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.agent.rollouts.stepping import conclude, order_start, order_step
from reinforced.agent.rollouts.steps import Steps, is_playing
from reinforced.agent.run.heartbeat import WORK_PER_HEARTBEAT
from reinforced.compiled.engine import LANES, Engine
from reinforced.compiled.words import words
from reinforced.compiled.world import Exchange, World

T = TypeVar("T")

TORCH = "cpu"
Network: type[network.Network] = AcceleratedNetwork

_WORK_PER_ENV_STEP = 10_000  # about as long as this many multiply-adds
_SHARED_FROM = 512  # steps


def place(value: T) -> T:
    return value


class _Desk(NamedTuple):
    """One thread's copy of a group of lanes. In the originals, threads would share cache lines."""

    lanes: Lanes
    exchange: Exchange
    counters: Array  # for `Steps.count`, `quota` and `faulty`
    words: Array
    function: int


class Player:
    def __init__(self, engine: Engine, masked: bool, cap: int, team: Team) -> None:
        self._engine, self._masked, self._cap, self._team = engine, masked, cap, team
        self._desks: dict[int, tuple[_Desk, World]] = {}

    def stride(self, actor: Actor, lanes: int) -> int:
        return max(1, WORK_PER_HEARTBEAT // (lanes * (actor.work + _WORK_PER_ENV_STEP)))

    def play(self, actor: Actor, greedy: bool, lanes: Lanes, steps: Steps, stride: int) -> None:
        count, cores = len(lanes.key), self._team.cores
        threads = (
            min(cores, count // 2) or 1 if count * min(stride, steps.ends.shape[1]) >= _SHARED_FROM else 1
        )

        def work(ticket: Ticket) -> None:
            activations = scratch_for(actor.mlp).activations
            _play(
                ticket,
                self._desk(),
                self._cap,
                actor,
                greedy,
                lanes,
                steps,
                stride,
                NOTHING_KEPT,
                activations,
            )

        self._team.run(min(-(-count // (LANES * threads)) * threads, count), work)

    def _desk(self) -> _Desk:
        if (thread := threading.get_ident()) not in self._desks:
            world = self._engine.world(self._engine.lanes(np.zeros(LANES, np.int64), self._masked))
            counters, packed = np.zeros((3, LANES), np.int64), np.fromiter(words(world), np.int64)
            # The world is kept, since the words hold its addresses.
            self._desks[thread] = (
                _Desk(world.lanes, world.exchange, counters, packed, self._engine.address),
                world,
            )
        return self._desks[thread][0]


@kernel
def _play(
    ticket: Ticket,
    desk: _Desk,
    cap: int,
    actor: Actor,
    greedy: bool,
    lanes: Lanes,
    steps: Steps,
    stride: int,
    nothing: Array,
    activations: Array,
) -> None:
    ours, exchange, sizes = desk.lanes, desk.exchange, actor.mlp.sizes
    part = take(ticket)
    while part >= 0:
        top, stop = share(ticket, part, len(lanes.key))
        count, record = stop - top, _on_desk(steps, top, stop, desk.counters)
        _move(lanes, steps, top, ours, record, 0, count)
        outputs, starting = block(activations, sizes, len(sizes) - 1, count), False
        for lane in range(count):
            if ours.episode[lane] == 0:
                order_start(ours, exchange, lane)
                starting = True
        for turn in range(stride + 1):
            if starting:
                _serve(desk.function, desk.words, count, cap)
                for lane in range(count):
                    conclude(cap, ours, record, exchange, lane)
            idle = True
            for lane in range(count):
                idle &= not is_playing(record, lane)
            if idle or turn == stride:
                break
            forward_chunk(actor.mlp, ours.observation[:count], nothing, activations)
            for lane in range(count):
                if is_playing(record, lane):
                    if record.hidden.shape[2]:
                        keep(actor.mlp, activations, lane, record.hidden[lane, record.count[lane]])
                    order_step(actor, outputs[lane], greedy, ours, record, exchange, lane)
            _serve(desk.function, desk.words, count, cap)
            starting = False
            for lane in range(count):
                starting |= conclude(cap, ours, record, exchange, lane)
        _move(ours, record, 0, lanes, steps, top, count)
        part = take_next(ticket)


@inlined
def _on_desk(steps: Steps, top: int, stop: int, counters: Array) -> Steps:
    return Steps(
        counters[0], counters[1], counters[2],
        steps.observations[top:stop], steps.masks[top:stop], steps.outputs[top:stop], steps.actions[top:stop],
        steps.rewards[top:stop], steps.ages[top:stop], steps.totals[top:stop], steps.ends[top:stop],
        steps.successors[top:stop], steps.metrics[top:stop], steps.hidden[top:stop],
    )  # fmt: skip


@portable
def _move(
    lanes: Lanes, steps: Steps, top: int, to_lanes: Lanes, to_steps: Steps, to: int, count: int
) -> None:
    for offset in range(count):
        a, b = top + offset, to + offset
        to_steps.count[b], to_steps.quota[b], to_steps.faulty[b] = (
            steps.count[a],
            steps.quota[a],
            steps.faulty[a],
        )
        to_lanes.key[b], to_lanes.episode[b] = lanes.key[a], lanes.episode[a]
        to_lanes.age[b], to_lanes.total[b] = lanes.age[a], lanes.total[a]
        _copy(lanes.stream[a], to_lanes.stream[b])
        _copy(lanes.state[a], to_lanes.state[b])
        _copy(lanes.observation[a], to_lanes.observation[b])
        _copy(lanes.mask[a], to_lanes.mask[b])
        _copy(lanes.command[a], to_lanes.command[b])


@portable
def _copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@intrinsic
def _serve(_: Any, function: Any, packed: Any, count: Any, cap: Any) -> Any:
    """Have the environment's C function carry out the orders of that many lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(packed)(context, builder, arguments[1]).data
        kind = ir.FunctionType(ir.VoidType(), [data.type, cgutils.intp_t, cgutils.intp_t])
        builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), [data, *arguments[2:]])
        return context.get_dummy_value()

    return types.none(types.intp, packed, types.intp, types.intp), generate


def discount(*arguments: Any) -> None:
    views: list[Any] = [each.numpy() if isinstance(each, Tensor) else each for each in arguments]
    _discount(*views)


@kernel
def _discount(
    stops: Array, tails: Array, rewards: Array, values: Array, gamma: float, lam: float, returns: Array
) -> None:
    for piece in range(len(stops)):
        discounting.discount(piece, stops, tails, rewards, values, gamma, lam, returns)
