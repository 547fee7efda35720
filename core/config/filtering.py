"""YuniKorn's namespace filters. They only narrow what the webhook configuration selects."""

from core.config.patterns import Patterns, any_found
from core.config.settings import Settings
from core.model import keys
from core.model.annotations import is_true
from core.model.objects import Meta


def is_processed(namespace: Meta, settings: Settings) -> bool:
    return _passes(
        namespace, keys.ENABLE_YUNIKORN, settings.process_namespaces, settings.bypass_namespaces
    )


def is_labelled(namespace: Meta, settings: Settings) -> bool:
    return _passes(
        namespace, keys.GENERATE_APP_ID, settings.label_namespaces, settings.no_label_namespaces
    )


def _passes(namespace: Meta, override: str, wanted: Patterns, unwanted: Patterns) -> bool:
    if (said := namespace.annotations.get(override)) is not None:
        return is_true(said)
    name = namespace.name
    return (not wanted or any_found(wanted, name)) and not (unwanted and any_found(unwanted, name))
