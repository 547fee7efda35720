"""The log: one line of `key=value` pairs for each record, on standard error."""

import json
import logging
from datetime import UTC, datetime

from aiohttp.http_exceptions import HttpProcessingError


class OneLine(logging.Formatter):
    """Text is quoted as JSON, so nothing in a message can start a line or drive a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = f"time={time} level={record.levelname.lower()} msg={json.dumps(record.getMessage())}"
        if record.exc_info:
            line += f" traceback={json.dumps(self.formatException(record.exc_info))}"
        return line


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine())
    handler.addFilter(_is_our_business)
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)


def _is_our_business(record: logging.LogRecord) -> bool:
    """A malformed HTTP request gets its 400, and no traceback in the log."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
