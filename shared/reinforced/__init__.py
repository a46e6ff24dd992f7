"""REINFORCE as a service. `Client` trains a policy over HTTP and `load_policy` runs one."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reinforced.client import Client
    from reinforced.policy import load_policy

# Otherwise onnxruntime, once imported, keeps a device id and reports to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Client", "load_policy"]

_HOMES = {"Client": "reinforced.client", "load_policy": "reinforced.policy"}


def __getattr__(name: str) -> Any:
    # Imported on demand: onnxruntime is an extra, and the agent has no use for HTTP.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
