"""The doorbell. A message says only "there is work", so losing or repeating one costs nothing but time."""

import structlog
from celery import Celery
from kombu.transport import TRANSPORT_ALIASES

from reinforced.settings import Settings

log = structlog.get_logger(__name__)

TASK = "reinforced.work"


def celery_app(settings: Settings, patience_seconds: float = 1) -> Celery:
    """There is a queue for each device. `patience_seconds` bounds every wait for the broker."""
    app = Celery("reinforced", set_as_current=False)
    app.conf.update(
        broker_url=settings.broker_url or "pipes://localhost",
        broker_transport_options={
            "socket_timeout": patience_seconds,
            "socket_connect_timeout": patience_seconds,
            "max_retries": 0,
        },
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_publish_retry=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
    )
    if not settings.broker_url:
        TRANSPORT_ALIASES["pipes"] = "reinforced.queue.pipes:Transport"
        app.conf.broker_transport_options["folder"] = settings.data_dir / "queues"
    return app


def ring(app: Celery, device: str, times: int = 1) -> None:
    """Wake idle workers. Never fails: each also looks for work by itself, once a second."""
    try:
        for _ in range(times):
            app.send_task(TASK, queue=device, ignore_result=True)
    except Exception as error:
        log.warning("could not ring the workers", cause=str(error))
