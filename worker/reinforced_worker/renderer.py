"""The renderer's process: from `spec.json` and `policy.onnx` in a folder to `replay.gif`, or `error.txt`."""

import os
import sys
from pathlib import Path

import gymnasium
import numpy as np
from PIL import Image

from reinforced.chores import stop_with_supervisor
from reinforced.environments.factory import Env, customized, make
from reinforced.policy import load_policy
from reinforced.settings import Settings
from reinforced.spec import Spec
from reinforced_worker.trainer_main import import_env_modules

MAX_FRAMES = 150
MAX_PIXELS = 360
_MAX_STEPS = 3000
_FRAME_MILLISECONDS = 40, 200


class _CannotDraw(Exception):
    pass


def render(spec: Spec, policy_file: Path, target: Path) -> None:
    """Film one episode, played as the job's evaluation ranks it."""
    settings = spec.hyperparameters
    policy = load_policy(policy_file, seed=spec.evaluation.seed)
    steps = min(settings.max_episode_steps or _MAX_STEPS, _MAX_STEPS)
    kwargs = spec.env_kwargs | {"render_mode": "rgb_array"}
    with make(customized(gymnasium.spec(spec.env), kwargs, steps)) as env:
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise _CannotDraw(f"{spec.env} cannot draw itself: it has no rgb_array render mode")
        observation, info = env.reset(seed=spec.evaluation.seed)
        frames, stride, step, over = [_frame(env)], 1, 0, False
        while not over:
            mask = info["action_mask"] if settings.action_mask else None
            action = policy.act(observation, sample=spec.evaluation.mode == "sampled", action_mask=mask)
            observation, _, terminated, truncated, info = env.step(action)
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


def main(folder: Path) -> None:
    stop_with_supervisor()
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    spec = Spec.model_validate_json((folder / "spec.json").read_bytes())
    try:
        import_env_modules(Settings())
        render(spec, folder / "policy.onnx", folder / "replay.gif")
    except Exception as error:
        (folder / "error.txt").write_text(_explain(spec.env, error), encoding="utf-8")
        raise


def _explain(env: str, error: Exception) -> str:
    """For a client. An exception's own words may name the worker's files, so they go only to its log."""
    if isinstance(error, _CannotDraw):
        return str(error)
    if isinstance(error, ImportError | gymnasium.error.DependencyNotInstalled):
        return f"the worker lacks a library that {env} draws with; its log names it"
    return f"{env} failed while it was being drawn; the worker's log has the cause"


if __name__ == "__main__":
    main(Path(sys.argv[1]))
