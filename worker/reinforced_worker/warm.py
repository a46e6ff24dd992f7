"""The warm parent: it loads torch and the kernels once, and every job's process is forked from it."""

import gc
import io
import socket
import sys

import torch

import reinforced_worker.inspecting
import reinforced_worker.renderer
import reinforced_worker.trainer_main  # noqa: F401
from reinforced import forks
from reinforced.agent.warmup import load_kernels


def main(channel: socket.socket) -> None:
    for stream in sys.stdout, sys.stderr:
        assert isinstance(stream, io.TextIOWrapper)
        # Whole lines, so that those of several processes do not mix.
        stream.reconfigure(
            encoding="utf-8", errors="backslashreplace", line_buffering=True, write_through=False
        )
    torch.set_num_threads(1)  # as training needs it, and no pool of threads is ever started
    load_kernels()
    gc.freeze()  # a full collection would walk all of torch, and so copy it, in the middle of some job
    channel.sendall(b"!")
    forks.serve(channel)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
