"""Logs on standard error: one JSON object a line, and never an exception's text, which can quote a row or a key."""

import json
import logging
import re
import sys
import traceback
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path

logger = logging.getLogger("dbsleuth")
context: ContextVar[Mapping[str, object] | None] = ContextVar("log_context", default=None)
"""Fields for every line that the current task writes, whichever library writes it."""


def log(level: int, message: str, *, error: BaseException | None = None, **fields: object) -> None:
    logger.log(level, message, exc_info=error, extra={"fields": fields})


def _message(record: logging.LogRecord) -> str:
    """A library's message is cut where it may begin to quote arguments, a failure or a value."""
    if record.name == logger.name:
        return record.getMessage()
    return re.split(r"[\n{]|(?<=\S)\(| \(\{", record.getMessage(), maxsplit=1)[0].strip()[:300]


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
        }
        for fields in (context.get() or {}, getattr(record, "fields", {})):
            line |= {name: value for name, value in fields.items() if value is not None}
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)[-12:]
            line["error"] = type(error).__name__
            line["stack"] = [f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames]
        return json.dumps(line, default=str)


def configure_logs() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)
    # Their warnings quote statements and providers' replies.
    for name in ("sqlglot", "LiteLLM", "httpx", "openai"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
