"""What is wrong with settings ConfigMaps, and where they mean something else to YuniKorn."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from core.config.configmaps import Entry, overlay
from core.config.findings import Finding, Kind
from core.config.queue_file import check_queue_file
from core.config.settings import KEYS, POLICY_GROUP, queue_file_key, read_value
from core.model.errors import InvalidInput, quoted
from core.model.objects import ConfigMap

# YuniKorn's keys that are not in `KEYS`.
_WITHOUT_EFFECT = {
    r"service\.clusterId": "a Corral serves one cluster, and needs no name for it",
    r"service\.(schedulingInterval|dispatchTimeout|eventChannelCapacity)": (
        "pods are scheduled as they arrive"
    ),
    r"service\.enableConfigHotRefresh": "changes always apply without a restart",
    r"service\.(nodeI|i)nstanceTypeNodeLabelKey": "usage is not tracked by instance type",
    r"service\.operatorPlugins": "there are no operator plugins",
    r"kubernetes\.(qps|burst)": "the API server's priority and fairness sets the pace",
    r"health\.checkInterval": "nothing is checked on a timer",
    r"log\.(.+\.)?level": "the log has one level",
    r"event\.\w+": "the REST API always keeps the latest 100,000 events",
    r"admissionController\.webHook\.amServiceName": "the Service is always corral-webhook",
    r"admissionController\.webHook\.schedulerServiceAddress": (
        "the webhook never calls the scheduler"
    ),
    r"admissionController\.filtering\.defaultQueue": "use a fixed placement rule",
}
_DIFFERENCES = {
    "admissionController.filtering.processNamespaces": (
        "a namespace must also be labelled corral/enabled=true, unless the chart's "
        "webhook.namespaces is all"
    ),
}
_SUGGESTED_FOR = 100


def review_configmap(subject: ConfigMap, others: Iterable[ConfigMap] = ()) -> list[Finding]:
    """Its own values are checked even where overridden. The others only say which file counts."""
    own, merged = overlay([subject]), overlay([*others, subject])
    file_key = queue_file_key(merged)
    if POLICY_GROUP in own and file_key not in own and file_key in merged:
        own[file_key] = merged[file_key]
    findings = []
    for number, (key, entry) in enumerate(own.items()):
        try:
            if key == file_key:
                findings += _queue_file(entry)
            elif key in KEYS:
                read_value(key, entry)
                if key in _DIFFERENCES:
                    findings.append(Finding(Kind.DIFFERS, entry.place, _DIFFERENCES[key]))
            else:
                findings.append(_unread(key, entry, file_key, suggests=number < _SUGGESTED_FOR))
        except InvalidInput as error:
            findings.append(Finding(Kind.ERROR, entry.place, str(error)))
    return findings


def _queue_file(entry: Entry) -> list[Finding]:
    found = check_queue_file(entry.text()).findings
    return [Finding(each.kind, entry.place, str(each)) for each in found]


def _unread(key: str, entry: Entry, file_key: str, *, suggests: bool) -> Finding:
    for pattern, why in _WITHOUT_EFFECT.items():
        if re.fullmatch(pattern, key):
            return Finding(Kind.NO_EFFECT, entry.place, why)
    near = get_close_matches(key, [*KEYS, file_key], 1, 0.8) if suggests else []
    hint = f"; did you mean {quoted(near[0])}?" if near else ""
    return Finding(Kind.WARNING, entry.place, f"this key is not read{hint}")
