"""Connect Four against a random player, with a mask for full columns. Once in NumPy, and once compiled."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from reinforced.compiled import CompiledEnv, Rng

ROWS, COLUMNS = 6, 7


def drop(board: Any, column: int, player: int) -> bool:
    """Whether that wins."""
    row = 0
    while board[row, column]:
        row += 1
    board[row, column] = player
    for up, right in (0, 1), (1, 0), (1, 1), (1, -1):
        length = 1
        for way in -1, 1:
            y, x = row + way * up, column + way * right
            while 0 <= y < ROWS and 0 <= x < COLUMNS and board[y, x] == player:
                length, y, x = length + 1, y + way * up, x + way * right
        if length >= 4:
            return True
    return False


def play(board: Any, column: int, rng: Any) -> tuple[float, bool]:
    if drop(board, column, 1):
        return 1.0, True
    reply = rng.integers(COLUMNS)
    while board[-1, reply]:
        reply = rng.integers(COLUMNS)
    return (-1.0, True) if drop(board, reply, -1) else (0.0, board[-1].all())


class ConnectFour(CompiledEnv):
    State = np.dtype([("board", "i1", (ROWS, COLUMNS))])
    observation_space = spaces.Box(-1, 1, (ROWS, COLUMNS), np.int8)
    action_space = spaces.Discrete(COLUMNS)

    def start(self, state: Any, rng: Rng) -> None:
        """The board is empty."""

    def advance(self, state: Any, action: int, rng: Rng) -> tuple[float, bool]:
        return play(state.board, action, rng)

    def observe(self, state: Any, observation: Any) -> None:
        for row in range(ROWS):
            for column in range(COLUMNS):
                observation[row, column] = state.board[row, column]

    def allow(self, state: Any, mask: Any) -> None:
        for column in range(COLUMNS):
            mask[column] = state.board[-1, column] == 0


class PlainConnectFour(gymnasium.Env[Any, int]):
    observation_space, action_space = ConnectFour.observation_space, ConnectFour.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.board = np.zeros((ROWS, COLUMNS), np.int8)
        return self.board.copy(), {"action_mask": self.board[-1] == 0}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        reward, over = play(self.board, action, self.np_random)
        return self.board.copy(), reward, bool(over), False, {"action_mask": self.board[-1] == 0}
