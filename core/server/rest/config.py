"""The queue file in force, and checking a proposed one."""

from collections.abc import Callable
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any

import yaml
from aiohttp import web
from msgspec.json import encode

from core.config.configmaps import overlay
from core.config.documents import (
    MAX_CHARACTERS,
    TOO_LARGE,
    Node,
    as_flag,
    as_map,
    as_text,
    as_texts,
    load_documents,
)
from core.config.findings import errors_in, summary
from core.config.queue_file import check_queue_file
from core.config.settings import queue_file_key
from core.model.objects import ConfigMap
from core.server.views.spelling import Json, filled
from core.server.web.answers import JSON, send
from core.server.web.desk import Desk

_DEFAULT_FILE = """
partitions:
  - name: default
    placementrules: [{name: tag, value: namespace, create: true}]
    queues: [{name: root, submitacl: "*"}]
"""


async def in_force(desk: Desk, request: web.Request) -> web.StreamResponse:
    as_yaml = request.headers.get("Accept") != JSON
    shown = await settings(desk, as_yaml=as_yaml)
    write = partial(_dump, shown) if as_yaml else partial(encode, shown)
    body = await desk.pacer.in_thread(write)
    return await send(request, desk.pacer, iter([body]), "application/x-yaml" if as_yaml else JSON)


async def settings(desk: Desk, *, as_yaml: bool = False) -> Json:
    view = desk.view()
    entries = overlay(view.cluster.objects(ConfigMap).values())
    entries.pop(queue_file_key(entries), None)
    file = await desk.pacer.in_thread(partial(_file, view.keeper.queue_file, as_yaml))
    extra = {key: each.content for key, each in entries.items() if isinstance(each.content, str)}
    rest = {**filled(Extra=extra), "DeadlockDetectionEnabled": False, "DeadlockTimeoutSeconds": 0}
    return file | {key.lower() if as_yaml else key: value for key, value in rest.items()}


async def validate(desk: Desk, request: web.Request) -> web.Response:
    try:
        body = await request.clone(client_max_size=MAX_CHARACTERS + 1).read()
        problem = await desk.pacer.in_thread(partial(_problem, body.decode("utf-8-sig")))
    except web.HTTPRequestEntityTooLarge:
        problem = f"the text is {TOO_LARGE}"
    except UnicodeDecodeError as error:
        problem = f"not UTF-8 text: byte {error.start + 1} is {error.object[error.start]:#04x}"
    return web.json_response({"allowed": not problem, **filled(reason=problem)})


def _problem(text: str) -> str:
    # Past the cache, which would otherwise lose the file in force.
    return summary(errors_in(check_queue_file.__wrapped__(text).findings))


def _dump(shown: Json) -> bytes:
    return yaml.dump(shown, Dumper=yaml.CSafeDumper, sort_keys=False).encode()


@lru_cache(maxsize=2)
def _file(text: str | None, as_yaml: bool) -> Json:
    """The file has been validated. JSON has the keys of YuniKorn's structs, and YAML the file's."""

    def spelled(node: Node) -> Any:
        if isinstance(node, list):
            return list(map(spelled, node))
        found = {}
        for written, value in as_map(node).items():
            key, read = _FIELDS[written.lower()]
            # A queue's is a flag, and a rule's is a rule.
            if key == "Parent" and not isinstance(value, dict):
                read = as_flag
            if value is not None:
                found[key.lower() if as_yaml else key] = (read or spelled)(value)
        return found

    if text is None:
        return {"partitions" if as_yaml else "Partitions": []}
    document = as_map((load_documents(text) or load_documents(_DEFAULT_FILE))[0])
    document = {key.lower(): node for key, node in document.items()}
    file: Json = spelled(document | {"checksum": sha256(text.encode()).hexdigest().upper()})
    return file


def _texts_by_key(node: Node) -> dict[str, str]:
    return {key: as_text(value) for key, value in as_map(node).items()}


def _weights(node: Node) -> dict[str, float]:
    return {key: float(text) for key, text in _texts_by_key(node).items()}


def _number(node: Node) -> int | str:
    text = as_text(node).strip()
    return int(text) if text.isdecimal() else text


_READERS: dict[Callable[[Node], object] | None, str] = {
    None: "Partitions Queues PlacementRules Limits Preemption NodeSortPolicy UserGroupResolver "
    "Resources ChildTemplate Filter Parent",
    as_text: "Checksum Name Type AdminACL SubmitACL Value Limit",
    as_flag: "Enabled QuotaPreemptionEnabled Create",
    as_texts: "Users Groups",
    _texts_by_key: "Properties Guaranteed Max MaxResources",
    _weights: "ResourceWeights",
    _number: "MaxApplications",
}
_FIELDS = {key.lower(): (key, read) for read, keys in _READERS.items() for key in keys.split()}
