"""The trainer process from its start: isolate itself, warm up, then take assignments one by one."""

import gc
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from reinforced import logs
from reinforced.settings import Settings
from reinforced_worker.messages import Signals


def main(pipe: Connection, signals: Signals, settings: Settings, cores: int) -> None:
    _isolate()
    logs.configure()
    import_env_modules(settings)
    # Only here, so that the worker itself never loads torch.
    import torch

    from reinforced.agent.survey import survey
    from reinforced.agent.warmup import warm_up
    from reinforced_worker.training import Training

    torch.set_num_threads(1)  # as training needs it, and no pool of threads is ever started
    abilities = warm_up(), survey()
    gc.freeze()  # a full collection would walk all of torch in the middle of some job
    pipe.send(abilities)
    training = Training(pipe.send, signals, cores, settings.checkpoint_seconds)
    with suppress(EOFError, ConnectionError):
        while True:
            training.run(pipe.recv())


def import_env_modules(settings: Settings) -> None:
    for name in filter(None, map(str.strip, settings.env_modules.split(","))):
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            sys.exit(f"Error: REINFORCED_ENV_MODULES names {name}, but {error}; check PYTHONPATH")


def _isolate() -> None:
    # A group of its own, so that killing it takes along whatever an environment has started.
    os.setsid()
    # A service manager signals every process at once, but the worker needs this one for a last checkpoint.
    signal.signal(signal.SIGTERM, lambda *_: None)
    # If memory runs out before the worker notices, Linux should kill this process and no other.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_die_with_worker, name="lifeline", daemon=True).start()


def _die_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os.killpg(0, signal.SIGKILL)
