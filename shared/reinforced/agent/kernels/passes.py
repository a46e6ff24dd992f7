"""Whole batches through the network, in parts that a team's threads share."""

import numpy as np

from reinforced.agent.kernels.jit import Array, kernel
from reinforced.agent.kernels.mlp import (
    CHUNK,
    Mlp,
    Scratch,
    add_squares,
    backward_chunk,
    block,
    forward_chunk,
    pitch,
)
from reinforced.agent.kernels.surrogate import Samples, Surrogate, differentiate
from reinforced.agent.kernels.team import Ticket, share, take, take_next

NOTHING_KEPT = np.zeros((0, 0), np.float32)


@kernel
def forward(
    ticket: Ticket, mlp: Mlp, inputs: Array, nothing: Array, scratch: Scratch, outputs: Array
) -> None:
    """outputs = mlp(inputs)"""
    part = take(ticket)
    while part >= 0:
        first, stop = share(ticket, part, len(inputs))
        for top in range(first, stop, CHUNK):
            chunk = inputs[top : min(top + CHUNK, stop)]
            forward_chunk(mlp, chunk, nothing, scratch.activations)
            last = block(scratch.activations, mlp.sizes, len(mlp.sizes) - 1, len(chunk))
            for row in range(len(chunk)):
                for column in range(outputs.shape[1]):
                    outputs[top + row, column] = last[row, column]
        part = take_next(ticket)


@kernel
def gradient(
    ticket: Ticket,
    mlp: Mlp,
    transposed: Array,
    surrogate: Surrogate,
    samples: Samples,
    scratch: Scratch,
    totals: Array,
    losses: Array,
    squares: bool,
) -> None:
    """Each part's loss, and in its row of `totals` its gradient: the packed weights', and then log_std's.

    With `squares`, what `add_squares` sums takes the place of the former.
    """
    sizes, last = mlp.sizes, len(mlp.sizes) - 1
    part = take(ticket)
    while part >= 0:
        (first, stop), total, loss = share(ticket, part, len(samples.inputs)), totals[part], 0.0
        for i in range(len(total)):
            total[np.uintp(i)] = 0
        for top in range(first, stop, CHUNK):
            rows = min(CHUNK, stop - top)
            forward_chunk(
                mlp, samples.inputs[top : top + rows], samples.hidden[top : top + rows], scratch.activations
            )
            outputs, deltas = (
                block(scratch.activations, sizes, last, rows),
                block(scratch.deltas, sizes, last, rows),
            )
            loss += differentiate(
                surrogate, samples, top, outputs, deltas, total[len(total) - pitch(sizes[last]) :]
            )
            backward_chunk(mlp, transposed, rows, scratch, total[: 0 if squares else len(total)])
            if squares:
                add_squares(sizes, rows, scratch, total)
        losses[part] = loss
        part = take_next(ticket)


@kernel
def add_up(totals: Array) -> None:
    """Into the first row, always in the same order."""
    for part in range(1, len(totals)):
        first, other = totals[0], totals[part]
        for i in range(len(first)):
            first[np.uintp(i)] += other[np.uintp(i)]
