"""A module for each resource."""

from reinforced_api.routes import artifacts, catalogue, histories, jobs, operations, sweeps

RESOURCES = [module.routes for module in (jobs, histories, artifacts, sweeps, catalogue, operations)]
