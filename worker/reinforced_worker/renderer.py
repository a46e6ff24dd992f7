"""The renderer's process: from `spec.json` and `policy.onnx` in a folder to `replay.gif`, or `error.txt`."""

import inspect
import os
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
from PIL import Image

from reinforced.chores import stop_with_supervisor
from reinforced.environments.code import register
from reinforced.environments.factory import Env, creator
from reinforced.environments.instance import Instance
from reinforced.environments.task import Recipe
from reinforced.evaluate import player
from reinforced.policy import load_policy
from reinforced.spec import Spec
from reinforced.spec.documents import merged

MAX_FRAMES = 150
MAX_PIXELS = 360
_MAX_STEPS = 3000
_FRAME_MILLISECONDS = 40, 200


class _CannotDraw(Exception):
    pass


def render(spec: Spec, policy_file: Path, target: Path) -> None:
    """Film one episode, played as the job's evaluation ranks it."""
    policy = load_policy(policy_file, seed=spec.evaluation.seed)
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
    frames[0].save(
        target, save_all=True, append_images=frames[1:], duration=int(duration), loop=0, optimize=False
    )


def _frame(env: Env) -> Image.Image:
    image = Image.fromarray(np.asarray(env.render(), np.uint8))
    image.thumbnail((MAX_PIXELS, MAX_PIXELS), Image.Resampling.BOX)
    return image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)


def main(folder: Path, module: str) -> None:
    stop_with_supervisor()
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    spec = Spec.model_validate_json((folder / "spec.json").read_bytes())
    try:
        if module:
            register(module)
        render(spec, folder / "policy.onnx", folder / "replay.gif")
    except Exception as error:
        (folder / "error.txt").write_text(_explain(spec.env, error), encoding="utf-8")
        raise


def _explain(env: str, error: Exception) -> str:
    """For a client. An exception's own words may name the worker's files, so they go only to its log."""
    if isinstance(error, _CannotDraw):
        return str(error)
    if isinstance(error.__cause__ or error, ImportError | gymnasium.error.DependencyNotInstalled):
        return f"the worker lacks a library that {env} draws with; its log names it"
    return f"{env} failed while it was being drawn; the worker's log has the cause"


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
