"""An environment compiled for the CPU: one small C function, which the rollout kernel calls by its address.

So that kernel is compiled once for all environments, and an environment's own code takes seconds.
"""

import hashlib
import os
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import config, types
from numba.core.compiler_lock import global_compiler_lock

from reinforced.agent.errors import blaming
from reinforced.agent.kernels.jit import DIGEST, Array
from reinforced.agent.rollouts.lanes import Lanes
from reinforced.compiled import CompiledEnv, binding, mistakes, state_dtype
from reinforced.compiled.program import Program
from reinforced.compiled.words import fixed_words, specialized
from reinforced.compiled.world import FAILED, REST, World, serve
from reinforced.environments.code import CACHE_VARIABLE
from reinforced.environments.dynamics import Twin, compiled_form
from reinforced.environments.spaces import Spaces
from reinforced.environments.task import Recipe

LANES = 16  # in a world of the C function's: few enough for all that they write to stay in the cache

_SIGNATURE = types.void(types.CPointer(types.int64), types.int64, types.int64)
_functions: dict[str, Any] = {}


class Engine:
    """Raises EnvError if the environment cannot be compiled."""

    def __init__(self, env: CompiledEnv) -> None:
        self.env, self.spaces, program = env, Spaces.of(env), Program(env)
        self._constants = binding.frozen(program)
        example = self.world(self.lanes(np.zeros(LANES, np.int64), masked=False))
        kind, varying = numba.typeof(example), [example.env, example.lanes.observation, example.lanes.mask]
        fixed = list(fixed_words(example, varying))
        self.key = key = hashlib.sha256(f"{DIGEST} {program.digest} {kind} {fixed}".encode()).hexdigest()[:20]
        if key not in _functions:
            _functions[key] = _compiled(program, specialized(_serve_all, kind, key, fixed))
        self.address: int = _functions[key].address

    def lanes(self, keys: Array, masked: bool) -> Lanes:
        """With flat observations of float32, whatever their space."""
        lanes = Lanes.create(keys, self.spaces, masked)
        return lanes._replace(
            state=np.zeros((len(keys), state_dtype(self.env).itemsize // 8)),
            observation=np.zeros((len(keys), self.spaces.observation_size), np.float32),
        )

    def world(self, lanes: Lanes) -> World:
        return World.create(self.env, self._constants, lanes)


def engine_of(recipe: Recipe) -> Engine:
    with blaming(recipe.id), closing(recipe.make()) as env:
        form = compiled_form(recipe.registration(), env)
        assert form
        return Engine(form())


_unpack: Any = None  # each environment's copy of `_serve_all` has its own


def _serve_all(pointer: Any, count: int, cap: int) -> None:
    world = _unpack(numba.carray(pointer, 1))
    orders = world.exchange.orders
    for lane in range(min(count, LANES)):
        if orders[lane] != REST:
            try:
                done = serve(world, lane, cap)
            except Exception:
                done = False
            if not done:
                orders[lane] = FAILED


def _compiled(program: Program, function: Any) -> Any:
    # A twin has no plain form to agree with to the bit, so it may fuse multiplications and additions.
    arithmetic = {
        "error_model": "numpy",
        "fastmath": {"contract"} if isinstance(program.env, Twin) else False,
    }
    try:
        with _settings(), warnings.catch_warnings(action="ignore"):
            if not isinstance(program.env, Twin):
                binding.forget_helpers(program)
            return numba.cfunc(_SIGNATURE, cache=True, **arithmetic)(function)
    except Exception as error:  # numba's front end raises many kinds
        files = {each.__code__.co_filename for each in (*program.methods.values(), *program.helpers)}
        raise mistakes.explained(error, files, program.methods["advance"].__code__) from None


@contextmanager
def _settings() -> Iterator[None]:
    """Every index is checked, in whatever is compiled meanwhile."""
    with global_compiler_lock:
        config.reload_config()
        before = config.BOUNDSCHECK, config.CACHE_DIR
        config.BOUNDSCHECK, config.CACHE_DIR = (
            True,
            os.environ.get(CACHE_VARIABLE) or config.CACHE_DIR or _in_users_cache(),
        )
        try:
            yield
        finally:
            config.BOUNDSCHECK, config.CACHE_DIR = before


def _in_users_cache() -> str:
    return str(Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "reinforced").expanduser())
