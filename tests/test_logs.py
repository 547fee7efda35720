import logging
import sys

import pytest

from core.logs import OneLine

JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ0ZXN0In0.c2lnbmVk"


def line(message, **fields):
    record = {"msg": message, "levelname": "INFO", "name": "core.x", **fields}
    return OneLine().format(logging.makeLogRecord(record))


def test_a_message_cannot_start_a_line_or_drive_a_terminal():
    ending = r' level=info logger=core.x msg="a\nlevel=error \u001b[2J\""'
    assert line('a\nlevel=error \x1b[2J"').endswith(ending)


@pytest.mark.parametrize(
    ("said", "logged"),
    [
        ("header 'Bearer abc.DEF-1=' is bad", "header 'Bearer [redacted]' is bad"),
        (f"the plugin printed {JWT}, and failed", "the plugin printed [redacted], and failed"),
        (
            "proxy http://me:hunter2@localhost:1 refused",
            "proxy http://[redacted]@localhost:1 refused",
        ),
        ("a -----BEGIN EC PRIVATE KEY-----\nMHc\n-----END EC PRIVATE KEY----- b", "a [redacted] b"),
        ("a -----BEGIN PRIVATE KEY-----\ncut sho", "a [redacted]"),
        ("https://localhost/a@b for me@example.test", "https://localhost/a@b for me@example.test"),
    ],
)
def test_a_credential_is_left_out(said, logged):
    assert line(said).endswith(f'msg="{logged}"')


def test_a_traceback_stays_on_the_line_and_holds_no_credential():
    try:
        raise ValueError(JWT)
    except ValueError:
        text = line("failed", exc_info=sys.exc_info())
    assert text.endswith(r'\nValueError: [redacted]"')
