"""Settings on a real API server, where deleting a ConfigMap does not undo it."""

import msgspec

from core.config.state import read_state
from core.model import keys
from core.model.objects import ConfigMap
from core.sandbox.api import RequestFailed
from core.sandbox.waiting import wait_for
from tests import builders


def _configmaps(api):
    found = msgspec.convert(api.list("ConfigMap", keys.SYSTEM_NAMESPACE), list[ConfigMap])
    return {each.metadata.name: each for each in found}


def stored_settings(api):
    """The texts that the scheduler has put in force and stored, by key."""
    state = _configmaps(api).get(keys.STATE_CONFIGMAP)
    return {key: kept.text for key, kept in read_state(state).items()} if state else {}


def put_settings(api, data, name="corral-config"):
    """Create or replace a ConfigMap."""
    if name in _configmaps(api):
        path = api.path("ConfigMap", name, keys.SYSTEM_NAMESPACE)
        api.request("PUT", path, builders.settings(data, name))
    else:
        api.create(builders.settings(data, name))


def wait_for_validation(api):
    """The hook fails open, so it lets everything through until the API server trusts its CA."""

    def is_refused():
        # Admission comes before the check that the name is free.
        try:
            api.create(builders.settings({"queues.yaml": "["}), dry_run=True)
        except RequestFailed as error:
            return "denied the request" in error.message
        return False

    wait_for(is_refused, "bad settings to be refused")


def reset_settings(api):
    """Back to the defaults, with no settings ConfigMap left. The scheduler must be running."""
    if _configmaps(api).keys().isdisjoint(keys.SETTINGS_CONFIGMAPS) and not stored_settings(api):
        return
    for name in keys.SETTINGS_CONFIGMAPS:
        put_settings(api, {"queues.yaml": ""}, name)
    wait_for(lambda: not stored_settings(api), "the default settings to be in force")
    for name in keys.SETTINGS_CONFIGMAPS:
        api.delete("ConfigMap", name, keys.SYSTEM_NAMESPACE)
