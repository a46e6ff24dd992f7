"""How much memory processes take. One that has gone takes none."""

from contextlib import suppress

import psutil


def resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def of_family(parent: psutil.Process, exact_above: int) -> int:
    """A process with its descendants. Counting shared pages once is slow, so a low sum is left as it is."""
    with suppress(psutil.NoSuchProcess):
        family = [parent, *parent.children(recursive=True)]
        at_most = sum(map(resident, family))
        return at_most if at_most <= exact_above else sum(map(_proportional, family))
    return 0


def _proportional(process: psutil.Process) -> int:
    """Its own pages, and its part of those that it shares. Only Linux tells the latter."""
    with suppress(psutil.Error):
        pages = process.memory_full_info()
        return int(getattr(pages, "pss", pages.uss))
    return resident(process)
