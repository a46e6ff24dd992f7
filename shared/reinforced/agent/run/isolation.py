"""Keeps our arithmetic apart from the process's settings, which an environment may change."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def our_settings() -> Iterator[None]:
    """One thread, so that sums come out the same on any number of cores. Everything is put back."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    if threads != 1:
        torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad(), np.errstate(all="ignore"):
            yield
    finally:
        torch.set_default_dtype(dtype)
        if threads != 1:
            torch.set_num_threads(threads)
