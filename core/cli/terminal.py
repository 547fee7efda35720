"""Other people's text on its way to a terminal."""


def plain(text: str) -> str:
    """The text with control characters spelled out, so that it stays text on one line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
