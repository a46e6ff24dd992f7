"""The one sequential part of a return estimate."""

from reinforced.agent.kernels.jit import Array, portable


@portable
def discount(
    piece: int,
    stops: Array,
    tails: Array,
    rewards: Array,
    values: Array,
    gamma: float,
    lam: float,
    returns: Array,
) -> None:
    """G_t = r_t + gamma ((1 - lam) V_t+1 + lam G_t+1), backwards over one piece.

    After its last step, both V and G are the piece's tail.
    """
    ahead = tails[piece]
    for t in range(stops[piece] - 1, (stops[piece - 1] if piece else 0) - 1, -1):
        returns[t] = ahead = rewards[t] + gamma * ahead
        if lam < 1:
            ahead = (1 - lam) * values[t] + lam * ahead
