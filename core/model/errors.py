"""The error raised wherever text that someone else wrote is parsed."""

_SHOWN_CHARACTERS = 80


class InvalidInput(ValueError):
    """Bad input. The message names the field, the value and, where there is one, the fix."""


def quoted(value: object) -> str:
    """A user's value as it goes into a message: quoted, on one line, and short."""
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
