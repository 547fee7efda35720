"""What goes wrong during the storm. Each is a function of the run, and says what it struck."""

from functools import partial

from tests.builders import taint
from tests.simulation.quotas import LEAVES
from tests.simulation.store import has_ended, name_of, node_of

# The kinds whose watches are worth disturbing, since they change.
_BUSY = ("pods", "pods", "pods", "nodes", "configmaps", "persistentvolumeclaims", "daemonsets")


def _streams(run):
    plural = run.random.choice(_BUSY)
    senders = run.random.choice(([run.target()], run.replicas))
    streams = run.network.streams
    return [each for each in streams if each.address.plural == plural and each.sender in senders]


def _named(streams):
    return sorted({f"{each.sender}/{each.address.plural}" for each in streams})


def _delay(run, stream, seconds):
    stream.lag = seconds
    run.clock.after(run.random.uniform(1, 15), setattr, stream, "lag", 0)


def delayed_watch(run):
    """Each kind has its own watch, so this also reorders events between kinds."""
    streams, lag = _streams(run), run.random.choice((0.3, 2, 8, 20))
    for stream in streams:
        _delay(run, stream, lag)
    return streams and (_named(streams), lag)


def cut_watch(run):
    for stream in (streams := _streams(run)):
        stream.cut()
    return _named(streams)


def dead_watch(run):
    for stream in (streams := _streams(run)):
        stream.die()
    return _named(streams)


def expired_watch(run):
    run.store.compacted = run.store.version
    for stream in (streams := _streams(run)):
        stream.expire()
    return _named(streams)


def api_server_restart(run):
    run.network.cut_off(None, seconds := run.random.uniform(1, 15))
    run.clock.after(seconds, lambda: setattr(run.store, "compacted", run.store.version))
    return seconds


def partition(run):
    run.network.cut_off(replica := run.target(), seconds := run.random.uniform(1, 25))
    return replica and (replica.name, seconds)


def crash(run):
    if replica := run.target():
        replica.kill()
    return replica


def crash_between_writes(run):
    if replica := run.leader:
        replica.writes_left = run.random.randint(0, 8)
    return replica


def graceful_stop(run):
    if replica := run.target():
        replica.terminate()
    return replica


def stale_handover(run):
    """The standby has missed the leader's last moves, and does not know it."""
    for stream in run.network.streams:
        if stream.sender is not run.leader and stream.address.plural == "pods":
            run.random.choice((stream.die, partial(_delay, run, stream, 20)))()
    if run.random.random() < 0.5:
        run.network.stale_until = run.clock.now + 30
    if replica := run.leader:
        run.clock.after(run.random.uniform(0, 8), replica.terminate)
    return replica


def pause(run):
    if replica := run.target():
        replica.pause(seconds := run.random.uniform(1, 25))
    return replica and (replica.name, seconds)


def node_added(run):
    return name_of(run.cluster.add_node())


def node_removed(run):
    if node := _any(run, run.store.all("nodes")):
        run.cluster.remove_node(node)
    return node and name_of(node)


def node_closed(run):
    if node := _any(run, run.store.all("nodes")):
        spec = run.random.choice(
            ({"unschedulable": True}, {"taints": [taint("node.kubernetes.io/not-ready")]})
        )
        run.store.patch(node, {"spec": spec})
        if run.random.random() < 0.8:
            run.cluster.later(1, 20, run.store.patch, node, {"spec": dict.fromkeys(spec)})
    return node and name_of(node)


def room_taken(run):
    return [name_of(pod) for pod in map(run.cluster.add_stranger, run.store.all("nodes")) if pod]


def quotas_changed(run):
    run.quotas.change(without=run.random.choice((None,) * 9 + LEAVES))
    return True


def queue_file_spoilt(run):
    run.quotas.spoil()
    return True


def pod_deleted(run):
    if pod := _any(run, run.store.all("pods")):
        run.store.delete(pod)
    return pod and name_of(pod)


def pod_failed(run):
    if pod := _any(run, [p for p in run.store.all("pods") if node_of(p) and not has_ended(p)]):
        run.store.patch(pod, {"status": {"phase": "Failed", "reason": "Evicted"}})
    return pod and name_of(pod)


def work_cancelled(run):
    if workload := _any(run, list(run.cluster.workloads.values())):
        workload.cancel()
    return workload and workload.name


def _any(run, choices):
    return run.random.choice(choices) if choices else None


FAULTS = (
    *(delayed_watch, delayed_watch, cut_watch, dead_watch, expired_watch),
    *(api_server_restart, partition, crash, crash_between_writes, graceful_stop, pause),
    stale_handover,
    *(node_added, node_removed, node_closed, room_taken, quotas_changed, queue_file_spoilt),
    *(pod_deleted, pod_failed, work_cancelled),
)
