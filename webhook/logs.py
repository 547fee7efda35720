"""gunicorn's own messages, written like the rest of the log."""

from typing import Any

from gunicorn.glogging import Logger


class SharedLog(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        super().setup(cfg)
        self.error_log.handlers.clear()
        self.error_log.propagate = True
