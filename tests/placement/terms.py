"""Affinity terms and spread constraints as JSON."""

from tests.builders import HOST

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def term(key=HOST, fields=None, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **(fields or {})}


def near(*terms):
    return {"podAffinity": {REQUIRED: list(terms)}}


def apart(*terms):
    return {"podAntiAffinity": {REQUIRED: list(terms)}}


def preferring(kind, wanted, weight=50):
    field = "preference" if kind == "nodeAffinity" else "podAffinityTerm"
    return {kind: {PREFERRED: [{"weight": weight, field: wanted}]}}


def spread(key, fields=None, **labels):
    return term(
        key, {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **(fields or {})}, **labels
    )
