"""The doorbell. A message says only "there is work", so losing or repeating one costs nothing but time."""

import os
import ssl

import structlog
from celery import Celery
from kombu.transport import TRANSPORT_ALIASES

from reinforced.settings import Settings

log = structlog.get_logger(__name__)

TASK = "reinforced.work"


def celery_app(settings: Settings, patience_seconds: float = 1) -> Celery:
    """There is a queue for each device. `patience_seconds` bounds every wait for the broker."""
    _forget_celery_variables()
    app = Celery("reinforced", set_as_current=False, fixups=[])  # its only fix-up would load a Django project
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
    elif settings.broker_url.startswith("rediss://"):
        # kombu would check nothing. Options in the URL, such as `?ssl_ca_certs=`, replace these, and then
        # redis-py's defaults check the same.
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    return app


def _forget_celery_variables() -> None:
    """They belong to another project, yet Celery prefers them to our settings, at every use."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]


def ring(app: Celery, device: str, times: int = 1) -> None:
    """Wake idle workers. Never fails: each also looks for work by itself, once a second."""
    try:
        for _ in range(times):
            app.send_task(TASK, queue=device, ignore_result=True)
    except Exception as error:
        log.warning("could not ring the workers", cause=str(error))
