"""The log of both processes: one line of `key=value` pairs for each record, on standard error."""

import json
import logging
import re
from datetime import UTC, datetime

# Corral logs no credential itself, but libraries, exec plugins and proxies quote what they saw.
_SECRETS = re.compile(
    r"""
    -----BEGIN[ A-Z]{0,20}PRIVATE[ ]KEY-----.*?(?:-----END[ A-Z]{0,40}-----|\Z)
    | (?<=Bearer[ ])[\w.~+/=-]+
    | (?<![\w-])eyJ[\w-]++\.[\w-]++\.[\w-]*  # A JSON Web Token.
    | (?<=://)[^\s/@]++(?=@)  # A URL's user and password.
    """,
    re.VERBOSE | re.DOTALL,
)


class OneLine(logging.Formatter):
    """Text is quoted as JSON, so nothing in a message can start a line or drive a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = f"time={time} level={record.levelname.lower()} logger={record.name}"
        line += f" msg={_quoted(record.getMessage())}"
        if record.exc_info:
            line += f" traceback={_quoted(self.formatException(record.exc_info))}"
        return line


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine())
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)


def _quoted(text: str) -> str:
    return json.dumps(_SECRETS.sub("[redacted]", text))
