"""Two schedulers and two webhook replicas, which reach the API server through a proxy."""

import asyncio
import json
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from types import SimpleNamespace

import aiohttp
import urllib3

from core.model.keys import SYSTEM_NAMESPACE
from core.sandbox import install
from core.sandbox.processes import free_port
from core.sandbox.waiting import wait_for
from tests.builders import metadata
from tests.cluster.balancer import Balancer
from tests.cluster.proxy import FOR_EVER, FaultProxy, lose_request
from tests.cluster.surfaces import metric

REPLICAS = 2
PATIENCE_SECONDS = 180


class Token:
    """An account's token in a file, as a kubelet projects it. It lasts as long as a Secret."""

    _serial = count()

    def __init__(self, box, account, server):
        self._api, self._account = box.api, account
        self.kubeconfig = box.kubeconfig_for(SYSTEM_NAMESPACE, account, server)
        self._file = self.kubeconfig.with_suffix(".token")
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"tokenFile": str(self._file)}
        self.kubeconfig.write_text(json.dumps(config))
        self.renew()

    def renew(self):
        self._secret = f"chaos-token-{next(self._serial)}"
        secret = {"apiVersion": "v1", "kind": "Secret"}
        self._api.create(secret | {"metadata": metadata(self._secret, SYSTEM_NAMESPACE)})
        wanted = {"expirationSeconds": 86_400, "boundObjectRef": secret | {"name": self._secret}}
        path = self._api.path("ServiceAccount", self._account, SYSTEM_NAMESPACE)
        granted = self._api.request("POST", f"{path}/token", {"spec": wanted})
        draft = self._file.with_suffix(".new")
        draft.write_text(granted["status"]["token"])
        draft.replace(self._file)

    def expire(self):
        self._api.delete("Secret", self._secret, SYSTEM_NAMESPACE)


class Rig:
    def __init__(self, box, proxy, balancer):
        self.box, self.proxy, self.balancer = box, proxy, balancer
        self.schedulers, self.webhooks = [], {}
        self.tokens = {
            account: Token(box, account, proxy.url)
            for account in (install.SCHEDULER, install.WEBHOOK)
        }
        # The last log lines of processes that ended though nobody killed them.
        self.exits = Counter()
        self.busy_kills = 0
        self.writes_in_flight = set()
        self._weather = None
        proxy.on("", self._pass_on, times=FOR_EVER)

    def heal(self):
        """Replace what has died, as a Deployment would."""
        for process in [each for each in self.schedulers if not each.running]:
            self._note_exit(process)
            self.schedulers.remove(process)
        for port in [port for port, each in self.webhooks.items() if not each.running]:
            self._note_exit(self.webhooks.pop(port))
            self.balancer.ready.remove(port)
        while len(self.webhooks) < REPLICAS:
            port, flags = free_port(), ["--kubeconfig", self.tokens[install.WEBHOOK].kubeconfig]
            self.webhooks[port] = self.box.start_webhook(port, flags)
            self.balancer.ready.append(port)
        while len(self.schedulers) < REPLICAS:
            kubeconfig = self.tokens[install.SCHEDULER].kubeconfig
            self.schedulers.append(self.box.start_scheduler(kubeconfig))

    def leader(self):
        def found():
            self.heal()
            with suppress(urllib3.exceptions.HTTPError):
                return next(filter(_leads, self.schedulers), None)

        return wait_for(found, "a scheduler to lead", PATIENCE_SECONDS)

    @contextmanager
    def weather(self, fault):
        """Every request meets this fault meanwhile."""
        self._weather = fault
        try:
            yield
        finally:
            self._weather = None

    def _note_exit(self, process):
        self.exits[process.log.read_text().strip().rpartition("msg=")[2]] += 1

    async def _pass_on(self, request, forward):
        try:
            if self._weather:
                return await self._weather(request, forward)
            if request.method == "GET":
                return await forward()
            # A write that was sent goes on, even if its sender has been killed.
            self.writes_in_flight.add(write := asyncio.create_task(forward()))
            write.add_done_callback(self.writes_in_flight.remove)
            return await asyncio.shield(write)
        except aiohttp.ClientError:
            return await lose_request(request, forward)


def _leads(scheduler):
    return metric(SimpleNamespace(scheduler=scheduler), "corral_leader")


@contextmanager
def rigged(box):
    """`box` has Corral installed, and none of its processes running."""
    with ExitStack() as stack:
        proxy = stack.enter_context(FaultProxy(box.url, box.ca))
        rig = Rig(box, proxy, stack.enter_context(Balancer(box.webhook_port)))
        try:
            rig.heal()
            wait_for(lambda: install.webhook_is_reached(box.api), "admissions to work")
            yield rig
        finally:
            for process in (*rig.schedulers, *rig.webhooks.values()):
                process.kill()
