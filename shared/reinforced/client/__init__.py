"""The Python client: a typed method for every route."""

from reinforced.client.errors import Corrupted, Refused, ServiceError, Unreachable
from reinforced.client.routes import Client
from reinforced.spec.validation import SpecError

__all__ = ["Client", "Corrupted", "Refused", "ServiceError", "SpecError", "Unreachable"]
