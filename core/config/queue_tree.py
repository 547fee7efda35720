"""A partition's `queues`: the tree, with each queue checked against those above and below it."""

from dataclasses import dataclass, field

from core.config.acls import read_acl
from core.config.documents import Node, as_flag, as_text
from core.config.findings import Fields, Kind, Place
from core.config.limits import NO_LIMITS, Limits, read_limits
from core.config.names import MAX_DEPTH, queue_name
from core.config.partition import ROOT, Caps, Properties, QueueConfig, Quota, Terms
from core.config.properties import handed_down, read_properties
from core.config.quotas import application_count, check_within, resources_at, tightest
from core.model.errors import InvalidInput
from core.model.resources import Amounts, add_to

MAX_QUEUES = 10_000

_TEMPLATE_KEYS = ("maxapplications", "properties", "resources")
_KEYS = (
    *("name", "parent", "queues", "submitacl", "adminacl", "limits", "childtemplate"),
    *_TEMPLATE_KEYS,
)
_NO_TERMS = Terms()


@dataclass(frozen=True, slots=True)
class _Above:
    """What a queue takes from its ancestors."""

    caps: Caps = field(default_factory=dict)
    max_applications: int = 0
    properties: Properties = _NO_TERMS.properties
    template: Terms = _NO_TERMS
    limits: Limits = NO_LIMITS


def read_tree(partition: Fields) -> dict[str, QueueConfig]:
    top = partition.items("queues")
    if partition.node("queues") is None:
        partition.place.error("queues is required")
    has_root = (
        len(top) == 1
        and isinstance(name := _name_node(top[0]), str)
        and name.strip().lower() == ROOT
    )
    tree = _Tree(partition)
    tree.add(ROOT, top[0] if has_root else {"queues": top}, _Above())
    return tree.queues


class _Tree:
    def __init__(self, partition: Fields) -> None:
        self.queues: dict[str, QueueConfig] = {}
        self._partition = partition

    def add(self, path: str, node: Node, above: _Above) -> Amounts:
        """Add a queue and all below it. Returns what it counts for in its parent's guarantee."""
        if len(self.queues) >= MAX_QUEUES:
            raise InvalidInput(f"there are more queues than the limit of {MAX_QUEUES}")
        place = self._partition.place.at(f"queue {path}")
        queue = Fields(node, _KEYS, place)
        children = queue.items("queues")
        is_parent = queue.get("parent", as_flag, False) or bool(children) or path == ROOT
        terms, guaranteed = _terms(queue, above.properties)
        _check_terms(terms, guaranteed, above, place, is_root=path == ROOT)
        limits = read_limits(queue, terms.quota)
        if path == ROOT:
            limits = self._with_partition_limits(limits, terms.quota)
        template = _template(queue, is_parent=is_parent) or above.template
        self.queues[path] = QueueConfig(
            is_parent, terms, template, read_acl(queue), limits.users, limits.groups
        )
        if limits is not NO_LIMITS:
            limits = limits.under(above.limits, place)
        if not children:
            return guaranteed

        below = _Above(
            tightest(above.caps, terms.quota.max),
            terms.quota.max_applications,
            handed_down(terms.properties),
            template,
            above.limits if limits is NO_LIMITS else limits,
        )
        total = self._add_children(path, children, below, place)
        sums = place.at("the sum of its children's resources.guaranteed")
        check_within(total, guaranteed, "its own guarantee", sums)
        check_within(total, below.caps, "the max that applies to it", sums)
        return terms.guaranteed or total

    def _add_children(
        self, path: str, children: list[Node], below: _Above, place: Place
    ) -> dict[str, int]:
        if path.count(".") + 1 >= MAX_DEPTH:
            raise InvalidInput(f"queues are nested deeper than the limit of {MAX_DEPTH} levels")
        total: dict[str, int] = {}
        for number, child in enumerate(children, 1):
            try:
                child_path = f"{path}.{queue_name(as_text(_name_node(child)).strip())}"
            except InvalidInput as error:
                place.error(f"name of child {number}: {error}")
                continue
            if child_path in self.queues:
                place.error(f"two children have the name {child_path.rpartition('.')[2]!r}")
            else:
                add_to(total, self.add(child_path, child, below))
        return total

    def _with_partition_limits(self, of_root: Limits, quota: Quota) -> Limits:
        limits = read_limits(self._partition, quota)
        if NO_LIMITS not in (limits, of_root) and limits != of_root:
            self._partition.place.error("the partition's limits and the root queue's differ")
        return of_root if limits is NO_LIMITS else limits


def _name_node(queue: Node) -> Node:
    """Errors in a queue's other fields go by its name, so this is read first."""
    if not isinstance(queue, dict):
        return None
    return queue.get("name") or next((v for k, v in queue.items() if k.lower() == "name"), None)


def _terms(owner: Fields, inherited: Properties) -> tuple[Terms, Caps]:
    """With the guarantee as written, in which a zero holds the children to zero."""
    resources = owner.within("resources", ("guaranteed", "max"))
    guaranteed, caps = resources_at(resources, "guaranteed"), resources_at(resources, "max")
    if caps and not any(caps.values()):
        resources.place.report(Kind.DIFFERS, "a max of zeros allows none; in YuniKorn it is no max")
    quota = Quota(caps, owner.get("maxapplications", application_count, 0))
    owed = {name: amount for name, amount in guaranteed.items() if amount}
    return Terms(owed, quota, read_properties(owner, inherited)), guaranteed


def _check_terms(
    terms: Terms, guaranteed: Caps, above: _Above, place: Place, *, is_root: bool
) -> None:
    caps, count = terms.quota.max, terms.quota.max_applications
    if is_root and (guaranteed or caps):
        place.error("resources: the root has the whole cluster, and takes no guaranteed or max")
    if caps:
        check_within(guaranteed, caps, "its max", place.at("resources: guaranteed"))
        check_within(caps, above.caps, "the max of a queue above", place.at("resources: max"))
    if above.max_applications and not 0 < count <= above.max_applications:
        place.error(
            f"maxapplications {count} must be from 1 to its parent's, {above.max_applications}"
        )


def _template(queue: Fields, *, is_parent: bool) -> Terms | None:
    if not queue.node("childtemplate"):
        return None
    fields = queue.within("childtemplate", _TEMPLATE_KEYS)
    template, _ = _terms(fields, _NO_TERMS.properties)
    if not is_parent:
        fields.place.report(Kind.WARNING, "a leaf has no children; set parent: true")
    return None if template == _NO_TERMS else template
