"""The callback through which a run shows that it lives, and through which it can be ended."""

from collections.abc import Callable

Heartbeat = Callable[[], object]

# A kernel cannot be interrupted, so each call does about this many multiply-adds.
WORK_PER_HEARTBEAT = 2**32
