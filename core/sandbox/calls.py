"""How the sandbox's simulated parts call the API server."""

import logging
import time
from typing import Any

from core.kube.blocking import BlockingClient
from core.kube.calls import JSON, STRATEGIC_MERGE
from core.kube.errors import ApiError, KubeError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


def call(client: BlockingClient, method: str, path: str, body: object = None) -> Any:
    """Keep trying through an outage. `None` means that the API server said no."""
    content_type = STRATEGIC_MERGE if method == "PATCH" else JSON
    while True:
        try:
            return client.request(method, path, body, content_type=content_type, timeout_seconds=30)
        except KubeError as error:
            status = error.status if isinstance(error, ApiError) else 0
            if status in (404, 409):  # The watch will bring what changed.
                return None
            log.warning("%s %s: %s", method, path, error)
            if status in (400, 422):
                return None
        time.sleep(_RETRY_SECONDS)
