"""A file that holds settings: a queue file, ConfigMaps or just their data, or Helm values."""

import binascii
from base64 import b64decode
from dataclasses import replace

from core.config.configmaps import overlay
from core.config.documents import Node, as_list, as_map, as_text, load_documents
from core.config.findings import Finding, Kind, Place
from core.config.queue_file import check_queue_file
from core.config.review import review_configmap
from core.config.settings import KEYS, QUEUE_FILE, chosen_entries
from core.model import keys
from core.model.errors import InvalidInput, quoted
from core.model.objects import ConfigMap, Meta

_DEFAULTS = "yunikornDefaults"
# Values that YuniKorn's chart turns into a key, unless `yunikornDefaults` has that key.
_OLD_VALUES = {
    "configuration": QUEUE_FILE,
    "operatorPlugins": "service.operatorPlugins",
    "placeHolderImage": "service.placeholderImage",
}
_OLD_FILTERS = ("processNamespaces", "bypassNamespaces", "labelNamespaces", "noLabelNamespaces")
_READ_VALUES = (_DEFAULTS, *_OLD_VALUES, "admissionController")
_SIGNS_OF_VALUES = (*_READ_VALUES, "embedAdmissionController", "enableWebService", "image")


def review_file(text: str) -> list[Finding]:
    try:
        documents = [as_map(document) for document in load_documents(text)]
        if any("kind" in document for document in documents):
            return _manifests(documents)
        if len(documents) == 1 and not documents[0].keys().isdisjoint(_SIGNS_OF_VALUES):
            return _helm_values(documents[0])
        if len(documents) == 1 and not documents[0].keys().isdisjoint((QUEUE_FILE, *KEYS)):
            return _review_keys({key: (key, node) for key, node in documents[0].items()}, Place())
    except InvalidInput as error:
        return [Finding(Kind.ERROR, "", str(error))]
    if not documents:
        return [Finding(Kind.WARNING, "", "an empty queue file means no quotas and no ACLs")]
    return list(check_queue_file(text).findings)


def _manifests(documents: list[dict[str, Node]]) -> list[Finding]:
    place = Place()
    configmaps: dict[str, ConfigMap] = {}
    for document in documents:
        is_list = document.get("kind") in ("List", "ConfigMapList")
        for item in map(as_map, as_list(document.get("items"))) if is_list else [document]:
            if item.get("kind") == "ConfigMap" and (found := _configmap(item, place)):
                if found.metadata.name in configmaps:
                    place.error(f"ConfigMap {found.metadata.name} appears twice")
                configmaps[found.metadata.name] = found
    if not configmaps:
        place.error(f"there is no ConfigMap named {' or '.join(keys.SETTINGS_CONFIGMAPS)}")
    reviews = (review_configmap(each, configmaps.values()) for each in configmaps.values())
    return list(dict.fromkeys([*place.findings, *(each for found in reviews for each in found)]))


def _configmap(item: dict[str, Node], file: Place) -> ConfigMap | None:
    name = as_text(as_map(item.get("metadata")).get("name"))
    place = file.at(f"ConfigMap {name}")
    zipped = {}
    for key, text in _texts(item.get("binaryData"), place.at("binaryData")).items():
        try:
            zipped[key] = b64decode("".join(text.split()).encode(), validate=True)
        except binascii.Error:
            place.error(f"{quoted(key)} in binaryData is not base64")
    found = ConfigMap(Meta(keys.SETTINGS_CONFIGMAPS[0]), _texts(item.get("data"), place), zipped)
    if name in keys.SETTINGS_CONFIGMAPS:
        return ConfigMap(Meta(name), found.data, zipped)
    if chosen_entries(overlay([found])):
        place.report(Kind.WARNING, "it holds settings, but Corral reads no ConfigMap of this name")
    return None


def _helm_values(values: dict[str, Node]) -> list[Finding]:
    place = Place()
    webhook = place.at("admissionController").map(values.get("admissionController"))
    given = {key: (name, values.get(name)) for name, key in _OLD_VALUES.items()} | {
        f"admissionController.filtering.{name}": (f"admissionController.{name}", webhook.get(name))
        for name in _OLD_FILTERS
    }
    given = {key: value for key, value in given.items() if value[1]}
    for key, node in place.at(_DEFAULTS).map(values.get(_DEFAULTS)).items():
        given[key] = f"{key} in {_DEFAULTS}", node
    unread = [name for name in values if name not in _READ_VALUES]
    unread += [f"admissionController.{name}" for name in webhook if name not in _OLD_FILTERS]
    if unread:
        why = "these describe YuniKorn's own pods; Corral's chart has values of its own"
        place.at(", ".join(unread)).report(Kind.NO_EFFECT, why)
    return _review_keys(given, place)


def _review_keys(given: dict[str, tuple[str, Node]], place: Place) -> list[Finding]:
    """Each key comes with what the file calls it, and its value."""
    data = {key: place.at(name).read(node, as_text, "") for key, (name, node) in given.items()}
    configmap = ConfigMap(Meta(keys.SETTINGS_CONFIGMAPS[0]), data)
    names = {entry.place: given[entry.key][0] for entry in overlay([configmap]).values()}
    found = [replace(each, place=names[each.place]) for each in review_configmap(configmap)]
    return [*found, *place.findings]


def _texts(node: Node, place: Place) -> dict[str, str]:
    return {key: place.at(key).read(value, as_text, "") for key, value in place.map(node).items()}
