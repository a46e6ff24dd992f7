"""Probes and metrics. The metrics come from the database, so every API process gives the same ones."""

from collections.abc import Iterator
from typing import get_args

from flask import Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from werkzeug.exceptions import ServiceUnavailable

from reinforced.resources import Health, Status
from reinforced.store import jobs, workers
from reinforced_api.context import context
from reinforced_api.endpoints import Routes

routes = Routes("Operations")

_DEVICES = ("cpu", "cuda")


@routes("GET /healthz")
def check_liveness() -> Health:
    """Whether the process answers."""
    return Health()


@routes("GET /readyz", errors=[503])
def check_readiness() -> Health:
    """Whether jobs can be accepted and, under `reinforced serve`, whether its workers are warm."""
    live = {worker.id for worker in workers.live(context().db)}
    if cold := set(context().awaited_workers) - live:
        raise ServiceUnavailable(f"{len(cold)} of the workers are still warming up")
    return Health()


@routes("GET /metrics", media_types=["text/plain"])
def get_metrics() -> Response:
    """Prometheus metrics: jobs by status, the queue's depth and age, and workers."""
    return Response(generate_latest(_Gauges()), content_type=CONTENT_TYPE_LATEST)


class _Gauges(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        db = context().db
        counts, queues, fleet = jobs.counts(db, finished=True), jobs.backlog(db), workers.live(db)
        yield _gauge(
            "jobs", "Jobs stored.", "status", {name: counts.get(name, 0) for name in get_args(Status)}
        )
        empty: dict[str, float] = dict.fromkeys(_DEVICES, 0)
        depths = {queue.device: queue.queued for queue in queues}
        yield _gauge("queue_depth", "Jobs that wait for a worker.", "device", empty | depths)
        ages = {queue.device: queue.oldest_seconds for queue in queues}
        yield _gauge("queue_age_seconds", "Age of the oldest job that waits.", "device", empty | ages)
        busy = sum(worker.job_id is not None for worker in fleet)
        yield _gauge("workers", "Live workers.", "state", {"busy": busy, "idle": len(fleet) - busy})


def _gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"reinforced_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge
