"""The renderer's process: from a spec and its `policy.onnx` to `replay.gif`."""

import inspect
import io
import os
import sys
import traceback
from contextlib import closing
from multiprocessing.connection import Connection

import gymnasium
import numpy as np
from PIL import Image

from reinforced.agent.errors import tail
from reinforced.environments.factory import Env, creator
from reinforced.environments.instance import Instance
from reinforced.environments.task import Recipe
from reinforced.evaluate import player
from reinforced.policy import load_policy
from reinforced.spec import Spec
from reinforced.spec.documents import merged
from reinforced_worker import channel
from reinforced_worker.messages import Film
from reinforced_worker.workspace import Workspace

MAX_FRAMES = 150
MAX_PIXELS = 360
_MAX_STEPS = 3000
_MAX_CHARACTERS = 2000
_FRAME_MILLISECONDS = 40, 200


class _CannotDraw(Exception):
    pass


def render(spec: Spec, model: bytes) -> bytes:
    """Film one episode, played as the job's evaluation ranks it."""
    policy = load_policy(model, seed=spec.evaluation.seed)
    act, recipe = player(policy, sample=spec.evaluation.mode == "sampled"), Recipe.of(spec)
    kwargs = merged(spec.env_kwargs, spec.evaluation.env_kwargs) | {"render_mode": "rgb_array"}
    cannot_draw = _CannotDraw(f"{spec.env} cannot draw itself: it has no rgb_array render mode")
    parameters = inspect.signature(creator(gymnasium.spec(spec.env))).parameters.values()
    if not any(each.name == "render_mode" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise cannot_draw
    with closing(
        Instance.first(recipe._replace(kwargs=kwargs, cap=min(recipe.cap or _MAX_STEPS, _MAX_STEPS)))
    ) as instance:
        env = instance.env
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise cannot_draw
        instance.reset(spec.evaluation.seed)
        frames, stride, step, over = [_frame(env)], 1, 0, False
        while not over:
            _, terminated, truncated = instance.step(act(instance))
            step, over = step + 1, terminated or truncated
            if step % stride == 0 or over:
                frames.append(_frame(env))
            if len(frames) == MAX_FRAMES and not over:
                # Nobody knows how long an episode will be, so thin it out whenever it fills up.
                frames, stride = frames[::2], stride * 2
        duration = np.clip(1000 * stride / (env.metadata.get("render_fps") or 30), *_FRAME_MILLISECONDS)
    target = io.BytesIO()
    frames[0].save(
        target, "GIF", save_all=True, append_images=frames[1:], duration=int(duration), loop=0, optimize=False
    )
    return target.getvalue()


def _frame(env: Env) -> Image.Image:
    image = Image.fromarray(np.asarray(env.render(), np.uint8))
    image.thumbnail((MAX_PIXELS, MAX_PIXELS), Image.Resampling.BOX)
    return image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)


def main(pipe: Connection, output: int, workspace: Workspace, spec: Spec, model: bytes) -> None:
    workspace.enter("renderer", output)
    os.nice(10)
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    try:
        workspace.load()
        film = Film(render(spec, model))
    except Exception as error:
        traceback.print_exc()
        film = Film(error=_explain(spec, error))
    channel.send(pipe, film)


def _explain(spec: Spec, error: Exception) -> str:
    """For a client. An exception's own words may name the worker's files, unless it is from sent code."""
    if isinstance(error, _CannotDraw):
        return str(error)
    if spec.code:
        return tail(
            f"{spec.env} failed while it was being drawn: {type(error).__name__}: {error}", _MAX_CHARACTERS
        )
    if isinstance(error.__cause__ or error, ImportError | gymnasium.error.DependencyNotInstalled):
        return f"the worker lacks a library that {spec.env} draws with; its log names it"
    return f"{spec.env} failed while it was being drawn; the worker's log has the cause"
