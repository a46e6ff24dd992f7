"""A module for each resource."""

from reinforced_api.routes import artifacts, catalogue, code, histories, jobs, operations, sweeps, tokens

RESOURCES = [
    module.routes for module in (jobs, histories, artifacts, sweeps, code, catalogue, tokens, operations)
]
