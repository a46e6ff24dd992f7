"""What the client raises. A fault in a spec is a `SpecError`, whether found here or by the service."""

from reinforced.resources import Problem


class ServiceError(Exception):
    """The service did not do what was asked."""


class Refused(ServiceError):
    """The service answered with an error, such as 401 or 404."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.detail)
        self.problem = problem
        self.status = problem.status


class Unreachable(ServiceError):
    """The service gave no useful answer, however often it was asked."""


class Corrupted(ServiceError):
    """A download does not have the SHA-256 that the service recorded."""
