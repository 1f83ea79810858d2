"""JSON logs in the colony's folder, with secrets redacted and a bounded size."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging.handlers import RotatingFileHandler
from pathlib import Path

import structlog

from lamarck_gateway.secrets.redaction import Redactor

_FILE_BYTES = 10 * 1024 * 1024
_FILES_KEPT = 3


@contextmanager
def logging_to(path: Path, redactor: Callable[[], Redactor]) -> Iterator[None]:
    def redact(_logger: object, _method: str, line: object) -> str:
        return redactor().redact(str(line))

    described: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*described, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
    )
    handler = RotatingFileHandler(path, maxBytes=_FILE_BYTES, backupCount=_FILES_KEPT, delay=True)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=described,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.JSONRenderer(),
                redact,
            ],
        )
    )
    for package in ("lamarck", "lamarck_gateway", "lamarck_ledger", "lamarck_charon"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger().addHandler(handler)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        handler.close()
