"""How YuniKorn spells things in JSON."""

from typing import Any

from core.model.resources import Amounts

Json = dict[str, Any]


def resources(amounts: Amounts) -> dict[str, int]:
    return {"vcore" if name == "cpu" else name: amount for name, amount in amounts.items()}


def filled(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
