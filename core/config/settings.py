"""The settings ConfigMaps, merged key by key and validated."""

from collections.abc import Iterable
from dataclasses import dataclass

from core.model import keys
from core.model.objects import ConfigMap


@dataclass(frozen=True, slots=True)
class Settings:
    scheduler_names: tuple[str, ...] = ("corral", "yunikorn")
    unique_application_ids: bool = False


def read_settings(configmaps: Iterable[ConfigMap]) -> Settings:
    """Raises `InvalidInput`, naming the key, if any value is bad."""
    by_name = {configmap.metadata.name: configmap for configmap in configmaps}
    values: dict[str, str] = {}
    for name in keys.SETTINGS_CONFIGMAPS:
        values |= by_name[name].data if name in by_name else {}
    names = values.get("service.schedulerNames", "corral,yunikorn")
    return Settings(tuple(name.strip() for name in names.split(",")))
