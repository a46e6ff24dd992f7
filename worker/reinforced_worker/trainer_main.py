"""A trainer process from its start: enter its workspace, then take assignments one by one."""

import mmap
from functools import partial
from multiprocessing.connection import Connection

from reinforced.agent.survey import installed
from reinforced.agent.warmup import import_simulators, use_card, warm_up
from reinforced.forks import ForkServer
from reinforced_worker import channel
from reinforced_worker.messages import Ready, Signals
from reinforced_worker.training import Training
from reinforced_worker.workspace import Workspace


def main(
    pipe: Connection,
    output: int,
    signals: int,
    cores: int,
    gpu: int,
    checkpoint_seconds: float,
    workspace: Workspace,
) -> None:
    """Without code, it is the warm trainer of Gymnasium's own environments."""
    workspace.enter("trainer", output)
    use_card(gpu)
    if not workspace.code and cores > 1:
        import_simulators()  # once, and not in each helper
    helpers = ForkServer.here(workspace.load)  # before CUDA, or any code
    send = partial(channel.send, pipe)
    if not workspace.code:
        send(Ready(warm_up(), installed()))
    training = Training(
        send, Signals.from_buffer(mmap.mmap(signals, 0)), cores, checkpoint_seconds, helpers, workspace
    )
    while True:
        training.run(pipe.recv())
