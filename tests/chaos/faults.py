"""What goes wrong. Each fault takes the rig and some dice, and returns once it is over."""

import asyncio
import json
import re
import subprocess
import time

from core.model import keys
from core.sandbox import control_plane
from core.sandbox.binaries import tool
from core.sandbox.waiting import wait_for
from tests.chaos.rig import PATIENCE_SECONDS
from tests.cluster.proxy import answer, lose_reply, lose_request

# A write that takes room or gives it up.
POD_WRITE = re.compile("(POST|PATCH|DELETE) .*/(pods|persistentvolumeclaims)")
BUSY_SECONDS = 5


def until_busy(rig, writes):
    """Returns true just as a write is sent, or false once it is clear that none is coming."""
    calls, deadline = rig.proxy.calls, time.monotonic() + BUSY_SECONDS
    seen = len(calls)
    while writes > 0 and time.monotonic() < deadline:
        fresh = calls[seen:]
        seen += len(fresh)
        writes -= sum(bool(POD_WRITE.match(call.line)) for call in fresh)
        time.sleep(0.002)
    return writes <= 0


def kill_leader(rig, dice):
    leader = rig.leader()
    rig.busy_kills += until_busy(rig, dice.randint(1, 20))
    leader.kill()
    rig.schedulers.remove(leader)


def kill_leader_and_cut_the_lease_short(rig, dice):
    """For a quick run. The Lease is there to outlast the leader's writes, so they are awaited."""
    kill_leader(rig, dice)
    wait_for(lambda: not rig.writes_in_flight, "the killed leader's writes to end")
    short = {"spec": {"leaseDurationSeconds": 1}}
    rig.box.api.patch("Lease", keys.LEASE, short, keys.SYSTEM_NAMESPACE)


def kill_webhook(rig, dice):
    port = dice.choice(list(rig.webhooks))
    rig.webhooks.pop(port).kill()
    # The Service takes a moment to hear of it.
    time.sleep(dice.uniform(0, 1))
    rig.balancer.ready.remove(port)


def restart_api_server(rig, dice):
    until_busy(rig, dice.randint(1, 10))
    rig.box.api_server.kill()
    rig.box.start_api_server()


def restart_etcd(rig, dice):
    """It is stopped and not killed, since the sandbox's etcd does not sync its writes."""
    until_busy(rig, dice.randint(1, 10))
    rig.box.etcd.stop()
    time.sleep(dice.uniform(0, 5))
    rig.box.start_etcd()
    wait_for(rig.box.api.is_ready, "the API server to find etcd", PATIENCE_SECONDS)


def compact_etcd(rig, dice):
    """Every watch must then resume, from a version that etcd no longer has."""

    def etcdctl(*args):
        argv = [tool("etcdctl"), f"--endpoints={control_plane.ETCD_URL}", "--command-timeout=60s"]
        options = {"cwd": rig.box.dir, "env": rig.box.env}
        return subprocess.check_output([*argv, "--dial-timeout=60s", *args], **options)

    revision = json.loads(etcdctl("get", "none", "--write-out=json"))["header"]["revision"]
    etcdctl("compact", "--physical", str(revision))
    rig.proxy.cut("GET .*watch=true")


def cut_connections(rig, dice, longest_seconds=8):
    """All that are open break, and for a while so do some new ones, before or after they land."""

    async def flaky(request, forward):
        fault = dice.choice((lose_request, None if "watch" in request.query else lose_reply, None))
        return await (fault(request, forward) if fault else forward())

    until_busy(rig, dice.randint(1, 10))
    with rig.weather(flaky):
        rig.proxy.cut("")
        time.sleep(dice.uniform(0.5, 1) * longest_seconds)


def throttle_connections(rig, dice, longest_seconds=12):
    """Requests are slow or get 429, and watches fall behind."""

    async def slow(request, forward):
        await asyncio.sleep(dice.uniform(0, longest_seconds / 8))
        is_refused = dice.random() < 0.3
        return await (answer(429, retry_after=1)(request, forward) if is_refused else forward())

    rig.proxy.watch_bytes_a_second = 10_000
    with rig.weather(slow):
        time.sleep(dice.uniform(0.5, 1) * longest_seconds)
    rig.proxy.watch_bytes_a_second = None


def expire_tokens(rig, dice):
    """The API server itself refuses them, and the new ones come late."""
    seen = len(rig.proxy.calls)
    for token in rig.tokens.values():
        token.expire()
    wait_for(lambda: any(call.status == 401 for call in rig.proxy.calls[seen:]), "a 401")
    rig.proxy.cut("GET .*watch=true")
    time.sleep(dice.uniform(0, 5))
    for token in rig.tokens.values():
        token.renew()


BESIDES_KILLS = (
    kill_webhook,
    restart_api_server,
    restart_etcd,
    compact_etcd,
    cut_connections,
    throttle_connections,
    expire_tokens,
)
