"""Making `replay.gif` beside training: in a process of its own, at a low priority."""

import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from reinforced.store import Lost, Unavailable, replays
from reinforced.store.workers import Abilities
from reinforced_worker.context import Context

log = structlog.get_logger(__name__)

_RENDER_SECONDS = 180
_LEASE_SECONDS = _RENDER_SECONDS + 30
_LOGGED_CHARACTERS = 4000


class _Failed(Exception):
    """Its message is fit for a client to see."""


def render_next(context: Context, abilities: Abilities, homes: Mapping[str, str]) -> None:
    """`homes` has the module of each environment that is not Gymnasium's."""
    if not (replay := replays.claim(context.db, abilities, _LEASE_SECONDS)):
        return
    try:
        animation = _render(context, replay, homes.get(replay.spec.env, ""))
        stored = context.objects.put_all(f"{replay.job_id}/{replay.attempt}.", {"replay.gif": animation})
    except InterruptedError:
        replays.hand_back(context.db, replay)
    except (_Failed, Lost, Unavailable, OSError) as error:
        log.warning("replay failed", job_id=replay.job_id, cause=str(error))
        replays.finish(context.db, replay, _explain(error))
    else:
        replays.finish(context.db, replay, stored["replay.gif"])
        log.info("replay rendered", job_id=replay.job_id)


def _explain(error: Exception) -> str:
    match error:
        case _Failed():
            return str(error)
        case Lost():
            return "policy.onnx is missing or damaged in the artifact store; run the job's spec again"
        case Unavailable():
            return error.explanation
    return "the worker could not run the renderer; its log has the cause"


def _render(context: Context, replay: replays.Replay, module: str) -> bytes:
    [policy] = (artifact for artifact in replay.artifacts if artifact.name == "policy.onnx")
    with TemporaryDirectory(prefix="reinforced-replay-") as name:
        folder = Path(name)
        (folder / "spec.json").write_text(replay.spec.model_dump_json(), encoding="utf-8")
        (folder / "policy.onnx").write_bytes(context.objects.get(policy))
        if exit_code := _run_renderer(context, folder, module):
            output = (folder / "output.txt").read_text(encoding="utf-8", errors="replace")
            log.warning(
                "renderer failed",
                job_id=replay.job_id,
                exit_code=exit_code,
                output=output[-_LOGGED_CHARACTERS:],
            )
            if (folder / "error.txt").exists():
                raise _Failed((folder / "error.txt").read_text(encoding="utf-8"))
            raise _Failed(f"the renderer crashed while drawing {replay.spec.env}; the worker's log has more")
        return (folder / "replay.gif").read_bytes()


def _run_renderer(context: Context, folder: Path, module: str) -> int:
    command = [
        "nice",
        "-n",
        "10",
        sys.executable,
        "-P",
        "-m",
        "reinforced_worker.renderer",
        str(folder),
        module,
    ]
    deadline = time.monotonic() + _RENDER_SECONDS
    with (
        (folder / "output.txt").open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output) as renderer,
    ):
        try:
            while (exit_code := renderer.poll()) is None:
                if context.stopping.wait(0.05):
                    raise InterruptedError
                if time.monotonic() > deadline:
                    raise _Failed(f"rendering took over {_RENDER_SECONDS} seconds")
            return exit_code
        finally:
            renderer.kill()
