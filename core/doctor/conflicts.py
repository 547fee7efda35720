"""Whether YuniKorn is gone."""

from collections.abc import AsyncIterator

from core.doctor.findings import Finding, Level
from core.doctor.site import Site
from core.server.yunikorn import YUNIKORN, remnants


async def check(site: Site) -> AsyncIterator[Finding]:
    found = await remnants(site.transport, site.namespace)
    if not found:
        yield Finding(Level.OK, "YuniKorn's scheduler and webhook configurations are absent")
        return
    if not await site.is_installed():
        for remnant in found:
            fix = f"leave it until the migration guide's swap, which runs: {remnant.removal}"
            yield Finding(Level.NOTE, f"{remnant.what} exists", fix)
        return
    if YUNIKORN in (await site.keeper()).settings.scheduler_names:
        level, effect = Level.ERROR, "Corral serves its name too, and will not start beside it"
    else:
        level, effect = Level.WARNING, "it can take Corral's pods, or the room meant for them"
    for remnant in found:
        yield Finding(level, f"{remnant.what} exists: {effect}", remnant.removal)
