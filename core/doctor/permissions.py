"""Whether the two ServiceAccounts may do all that this version's manifests grant them."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from itertools import product

import yaml

from core.doctor.findings import Finding, Level, some
from core.doctor.site import REINSTALL, SCHEDULER, WEBHOOK, Site
from core.kube.asking import Right, account_may
from core.sandbox.shipped import manifests_dir


def granted(account: str, namespace: str) -> set[Right]:
    """What install.yaml grants, were it rendered for that namespace."""
    return {
        Right(verb, resource, group, namespace if role["kind"] == "Role" else "", name)
        for role in yaml.safe_load_all((manifests_dir() / "install.yaml").read_bytes())
        if role and role["kind"] in ("Role", "ClusterRole") and role["metadata"]["name"] == account
        for rule in role["rules"]
        for verb, resource, group, name in product(
            rule["verbs"], rule["resources"], rule["apiGroups"], rule.get("resourceNames", [""])
        )
    }


async def check(site: Site) -> AsyncIterator[Finding]:
    external = (await site.registration()).external_secret
    for account in (SCHEDULER, WEBHOOK):
        needed = sorted(_adjusted(granted(account, site.namespace), external))
        answers = await asyncio.gather(
            *(account_may(site.transport, site.namespace, account, right) for right in needed)
        )
        if missing := [str(right) for right, may in zip(needed, answers, strict=True) if not may]:
            yield Finding(Level.ERROR, f"{account} may not {some(missing)}", REINSTALL)
        else:
            yield Finding(Level.OK, f"{account} has all {len(needed)} of its permissions")


def _adjusted(rights: set[Right], external_secret: str) -> set[Right]:
    """A Secret that someone else fills is only read."""
    own = {right for right in rights if external_secret and right.resource == "secrets"}
    reads = (right for right in own if right.verb in ("get", "list", "watch"))
    return rights - own | {replace(right, name=external_secret) for right in reads}
