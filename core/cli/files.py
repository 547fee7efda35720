"""Reading a file that the user names, or standard input."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from core.model.errors import InvalidInput


@contextmanager
def reading(path: Path, limit: int) -> Iterator[str]:
    """Its text. Bad input that is found within the block is blamed on the file."""
    from core.config.documents import too_large

    is_stdin = str(path) == "-"
    try:
        if not is_stdin and path.stat().st_size > limit:
            raise InvalidInput(f"it is {too_large(limit)}")
        with nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as file:
            content = file.read(limit + 1)
        if len(content) > limit:
            raise InvalidInput(f"it is {too_large(limit)}")
        yield text_of(content)
    except (InvalidInput, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InvalidInput(f"{'stdin' if is_stdin else path}: {cause}") from None


def text_of(content: bytes) -> str:
    """PowerShell redirects in UTF-16, and Excel starts with a byte-order mark."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8; save the file as UTF-8") from None
