"""The definition of a gang that a PodGroup or a Job declares.

Such an object gives a total and no member's size. So the definition follows the members: what
`minResources` asks beyond them is split among placeholders, and shrinks as they arrive.
"""

from collections.abc import Iterable

from core.engine.gangs.gang import MEMBERS, Gang
from core.engine.gangs.record import seniority
from core.model import keys
from core.model.applications import requested_queue
from core.model.dialects import Reference, reference_in
from core.model.errors import InvalidInput
from core.model.gangs import DEFAULT_TIMEOUT_SECONDS, GangSpec, TaskGroup, goes_whole
from core.model.groups import Declaration, Group, PodGroup
from core.model.objects import Meta
from core.model.placeholders import placement_like
from core.model.quantity import format_amount
from core.model.resources import Amounts, add_to
from core.model.topology import FOR_THE_GANG, check_topology, topology_in
from core.model.tracked import TrackedPod
from core.placement.cluster import Cluster

# For what is asked beyond `minMember`. A larger rest makes larger placeholders.
_MOST_PLACEHOLDERS = 1000


def find(cluster: Cluster, reference: Reference) -> Group | None:
    found = cluster.objects(reference.kind).get(reference.key)
    return found if found and reference.uid in ("", found.metadata.uid) else None


def absence(reference: Reference) -> str:
    return f"This pod belongs to the {reference.kind.TITLE} {reference.name}, which does not exist."


def queue_wanted(cluster: Cluster, pod: Meta) -> str:
    """The one that the pod names, or else the one that its PodGroup does."""
    if (queue := requested_queue(pod)) or keys.VOLCANO_GROUP not in pod.annotations:
        return queue
    group = find(cluster, reference) if (reference := reference_in(pod)) else None
    return group.queue if isinstance(group, PodGroup) else ""


def declared_spec(gang: Gang, group: Group, declaration: Declaration) -> GangSpec:
    """The members must be enrolled by the declaration's tasks. Raises `InvalidInput`."""
    assert gang.originator
    words = gang.originator.pod.metadata.annotations | group.metadata.annotations
    check_topology(words)
    if not gang.start and len(queues := {pod.queue for pod in gang.declarers}) > 1:
        raise InvalidInput(f"Its pods are in different queues: {', '.join(sorted(queues))}")
    groups = _tasks(gang, declaration) if declaration.tasks else [_members(gang, declaration)]
    return GangSpec(
        {each.name: each for each in groups},
        declaration.timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
        goes_whole=goes_whole(words, by_default=True),
        topology=topology_in(words, FOR_THE_GANG),
        is_declared=True,
    )


def _tasks(gang: Gang, declaration: Declaration) -> Iterable[TaskGroup]:
    """Any member may count towards what the tasks' minimums leave of the group's."""
    rest = declaration.minimum - sum(declaration.tasks.values())
    for name, least in declaration.tasks.items():
        roll = gang.rolls[name]
        more = min(max(len(roll.placed) + len(roll.waiting) - least, 0), rest)
        rest -= more
        if name != MEMBERS:
            yield _group(name, least + more)
        else:
            rest += least + more
    yield _group(MEMBERS, rest)


def _members(gang: Gang, declaration: Declaration) -> TaskGroup:
    roll, least = gang.rolls[MEMBERS], declaration.minimum
    spare = next(gang.spares(), None)
    if not declaration.resources or gang.is_bare or (gang.start and not spare):
        return _group(MEMBERS, least)
    # Once room is held, a member counts when it has taken some over, and not before.
    pods = list(roll.placed if gang.has_holders and roll.placed else gang.declarers)
    pods.sort(key=lambda pod: seniority(pod.pod.metadata))
    rest = dict(declaration.resources)
    for count, pod in enumerate(pods, 1):
        add_to(rest, pod.request, -1)
        if not (rest := {name: amount for name, amount in rest.items() if amount > 0}):
            return _group(MEMBERS, least, max(count - least, 0))
    missing = max(least - len(pods), 0)
    if spare and (size := {name: spare.request[name] for name in rest if name in spare.request}):
        fitting = min(_MOST_PLACEHOLDERS, *(rest[name] // amount for name, amount in size.items()))
        # One that admission has enlarged must not be deleted and made again without end.
        count = max(fitting, missing, not gang.start)
    elif gang.start:
        return _group(MEMBERS, least)
    else:
        count = missing or _pieces(rest, pods)
        size = {name: amount // count for name, amount in rest.items() if amount >= count}
    if not size:
        return _group(MEMBERS, least)
    return TaskGroup(
        MEMBERS,
        len(pods) + count,
        {name: format_amount(name, amount) for name, amount in size.items()},
        dict(sorted((size | {"pods": 1}).items())),
        {},
        {},
        # Pods beyond `minMember`, such as executors, often run on other nodes than the first.
        placement_like(pods[-1].pod.spec, size, same_nodes=bool(missing)),
        extra=len(pods) + count - least,
    )


def _pieces(rest: Amounts, pods: list[TrackedPod]) -> int:
    """So many that none is larger than the largest member. Devices cannot be split, and rule."""
    names = [name for name in rest if "/" in name] or list(rest)
    largest = {name: max(pod.request.get(name, 0) for pod in pods) for name in names}
    counts = [-(-rest[name] // (n or 1)) for name, n in largest.items() if n or "/" in name]
    # Where the members ask for none of it, a core apiece fits any node.
    return min(max(counts, default=-(-rest.get("cpu", 1) // 1000)), _MOST_PLACEHOLDERS)


def _group(name: str, least: int, extra: int = 0) -> TaskGroup:
    """One whose missing members are waited for, since nothing tells their size."""
    return TaskGroup(name, least + extra, {}, {}, {}, {}, {}, extra)
