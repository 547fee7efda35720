"""Whether a Corral that runs as local processes is ready."""

import base64
import ssl
from typing import Any

import urllib3

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox.api import Api, RequestFailed

SCHEDULER = "corral-scheduler"
WEBHOOK = "corral-webhook"

_PROBE_POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"generateName": "probe-", "namespace": "default"},
    "spec": {"schedulerName": "corral", "containers": [{"name": "main", "image": "busybox"}]},
}


def is_ready(url: str, **tls: Any) -> bool:
    """Whether one of Corral's servers passes its readiness probe."""
    try:
        with urllib3.PoolManager(retries=False, timeout=5, **tls) as pool:
            return pool.request("GET", f"{url}/readyz").status == 200
    except urllib3.exceptions.HTTPError:
        return False


def webhook_is_ready(api: Api, url: str) -> bool:
    """Whether this replica is ready, with a certificate that the published CA vouches for."""
    hooks = api.get("MutatingWebhookConfiguration", "corral")["webhooks"]
    if not (bundle := hooks[0]["clientConfig"].get("caBundle")):
        return False
    trust = ssl.create_default_context(cadata=base64.b64decode(bundle).decode())
    return is_ready(url, ssl_context=trust, server_hostname=f"{WEBHOOK}.{SYSTEM_NAMESPACE}.svc")


def webhook_is_reached(api: Api) -> bool:
    """Whether the API server's calls get through. It learns of a new CA a moment after we do."""
    try:
        api.create(_PROBE_POD, dry_run=True)
    except RequestFailed as error:
        return "failed calling webhook" not in error.message
    return True
