"""One log format for our events and our libraries': JSON lines, or plain text on a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure(**constants: str) -> None:
    """`constants` go on every line."""
    stamp: list[Processor] = [
        lambda _, __, event: {**event, **constants},
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        # Plain tracebacks: the richer ones print local variables, which may hold secrets.
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*stamp, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        cache_logger_on_first_use=True,
    )
    render: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=stamp))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for package in ("reinforced", "reinforced_api", "reinforced_worker", "reinforced_migrations"):
        logging.getLogger(package).setLevel(logging.INFO)
