"""A trainer process from its start: isolate itself, then take assignments one by one."""

import mmap
from functools import partial
from multiprocessing.connection import Connection

from reinforced.agent.survey import installed
from reinforced.agent.warmup import import_simulators, warm_up
from reinforced.environments.code import Code
from reinforced.forks import ForkServer, flush_output
from reinforced_worker.isolation import isolate, load
from reinforced_worker.messages import Report, Signals
from reinforced_worker.training import Training


def main(
    pipe: Connection, output: int, signals: int, cores: int, checkpoint_seconds: float, code: Code | None
) -> None:
    """Without code, it is the warm trainer of Gymnasium's own environments."""
    isolate("trainer", output)
    if not code and cores > 1:
        import_simulators()  # once, and not in each helper
    helpers = ForkServer.here(partial(load, code) if code else lambda: None)  # before CUDA, or any code
    if not code:
        pipe.send((warm_up(), installed()))

    def send(report: Report) -> None:
        flush_output()
        pipe.send(report)

    training = Training(
        send, Signals.from_buffer(mmap.mmap(signals, 0)), cores, checkpoint_seconds, helpers, code
    )
    while True:
        training.run(pipe.recv())
