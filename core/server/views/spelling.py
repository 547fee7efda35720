"""How YuniKorn spells things in JSON."""

from typing import Any

from core.model.resources import Amounts

Json = dict[str, Any]
PARTITION = "default"


def resource_name(name: str) -> str:
    return "vcore" if name == "cpu" else name


def resources(amounts: Amounts) -> dict[str, int]:
    spelled = dict(amounts)
    if "cpu" in spelled:
        spelled["vcore"] = spelled.pop("cpu")
    return spelled


def percentages(used: Amounts, of: Amounts) -> dict[str, int]:
    return resources({name: 100 * n // of[name] for name, n in used.items() if of.get(name)})


def nanoseconds(unix_seconds: float) -> int:
    return round(unix_seconds * 1000) * 10**6


def duration(seconds: float) -> str:
    """As Go prints one."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(int(minutes), 60)
    return (f"{hours}h{minutes}m" if hours else f"{minutes}m" if minutes else "") + f"{rest:g}s"


def filled(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value}
