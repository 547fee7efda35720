"""The two parts of the MutatingWebhookConfiguration that manifests cannot know.

One is `caBundle`. The other is the scheduler names in `matchConditions`, which must follow
`service.schedulerNames` or the API server would not call us for pods that use a new name.
"""

import re
from urllib.parse import quote

import msgspec

from core.kube.blocking import BlockingClient
from core.kube.calls import HEADERS
from core.model.hooks import NAME, Registration
from webhook.patches import add, remove
from webhook.review import Patch

BY_NAME = f"metadata.name={NAME}"

_NAMES_US = re.compile(r"(?<=\.spec\.schedulerName in )\[[^\]]*\]")


def read_configuration(client: BlockingClient, kind: type[Registration]) -> Registration:
    """One with no hooks if there is none."""
    found = client.request("GET", f"{kind.path()}?fieldSelector={quote(BY_NAME)}")["items"]
    return msgspec.convert(found[0], kind) if found else kind()


def publish_bundle(registration: Registration, ca_bundle: bytes) -> Patch:
    return [
        add(f"/webhooks/{index}/clientConfig/caBundle", ca_bundle)
        for index, hook in enumerate(registration.webhooks)
        if hook.client_config.ca_bundle != ca_bundle
    ]


def publish_names(registration: Registration, scheduler_names: tuple[str, ...]) -> Patch:
    # A JSON list of DNS names is also a CEL list.
    names = msgspec.json.encode(scheduler_names).decode()
    return [
        add(f"/webhooks/{index}/matchConditions/{position}/expression", expression)
        for index, hook in enumerate(registration.webhooks)
        for position, condition in enumerate(hook.match_conditions)
        if (expression := _NAMES_US.sub(names, condition.expression)) != condition.expression
    ]


def disown(registration: Registration) -> Patch:
    """Gives up the fields that we wrote, or a server-side apply of other names would conflict.

    It takes a write of its own, since the API server records who made each change afterwards.
    """
    managers = [each.manager for each in registration.metadata.managed_fields]
    # The API server ignores a write that would leave the list empty.
    if (us := HEADERS["User-Agent"]) not in managers or len(managers) == 1:
        return []
    return [remove(f"/metadata/managedFields/{managers.index(us)}")]
