"""Whether any namespace is managed, and the annotations of each can be used."""

from collections.abc import AsyncIterator

from core.config.filtering import is_processed
from core.config.namespaces import namespace_terms
from core.config.partition import Terms
from core.config.pools import namespace_pool
from core.doctor.findings import Finding, Level, some
from core.doctor.site import Site
from core.model import keys
from core.model.errors import InvalidInput


async def check(site: Site) -> AsyncIterator[Finding]:
    settings, managed = (await site.keeper()).settings, await site.managed()
    if managed:
        yield Finding(Level.OK, f"{len(managed)} managed: {some([each.name for each in managed])}")
    else:
        message = "none is managed, so Corral gets only the pods that name it"
        yield Finding(Level.WARNING, message, f"kubectl label namespace NAME {keys.ENABLED}=true")
    if skipped := [each.name for each in await site.selected() if not is_processed(each, settings)]:
        yield Finding(
            Level.NOTE,
            f"filtered out, yet unable to create pods while the webhook is down: {some(skipped)}",
            f"remove their label {keys.ENABLED}, or add them to webhook.excludeNamespaces",
        )
    for namespace in managed:
        try:
            namespace_pool(namespace, settings.default_pool)
            namespace_terms(namespace, Terms())
        except InvalidInput as error:
            yield Finding(Level.ERROR, str(error), f"kubectl edit namespace {namespace.name}")
