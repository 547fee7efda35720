"""Whether the settings that were written are those in force, and mean what they did to YuniKorn."""

from collections.abc import AsyncIterator

from core.config.findings import Kind
from core.config.review import review_configmap
from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.kube.asking import listed
from core.model import keys
from core.model.objects import ConfigMap

_MEANINGS = {
    Kind.ERROR: (Level.ERROR, "correct it"),
    Kind.WARNING: (Level.WARNING, "correct or remove it"),
    Kind.DIFFERS: (Level.NOTE, "if that is not what you want, change it"),
    Kind.NO_EFFECT: (Level.NOTE, "unless you may go back to YuniKorn, remove it"),
}


async def check(site: Site) -> AsyncIterator[Finding]:
    ours = [each for each in await site.configmaps() if each.metadata.name != keys.STATE_CONFIGMAP]
    errors = set()
    for configmap in ours:
        for found in review_configmap(configmap, ours):
            level, what = _MEANINGS[found.kind]
            if level is Level.ERROR:
                errors.add(found.place)
            label = f"{found.kind}: " if level is Level.NOTE else ""
            edit = f"{site.kubectl} edit configmap {configmap.metadata.name}"
            yield Finding(level, f"{label}{found}", f"{what}: {edit}")
    for said in (await site.keeper()).said:
        if not said.warning:
            yield Finding(Level.OK, said.message)
        elif not said.message.startswith(tuple(errors)):
            yield Finding(Level.WARNING, said.message, "apply ConfigMaps with valid settings")
    if not ours:
        async for finding in _left_behind(site):
            yield finding


async def _left_behind(site: Site) -> AsyncIterator[Finding]:
    """A migrant who forgot to copy them would run without any quota."""
    elsewhere = [
        configmap.metadata.key
        for name in keys.SETTINGS_CONFIGMAPS
        for configmap in await listed(site.transport, ConfigMap, fields=f"metadata.name={name}")
    ]
    if elsewhere:
        message = f"{site.namespace} holds no settings, and these are not read: {some(elsewhere)}"
        yield Finding(Level.WARNING, message, f"copy them to the namespace {site.namespace}")
