"""The writes that turn a hold into a bound claim, and the one that takes a choice back.

Each is guarded by the version that it was decided on, so it lands as the very next version or not
at all. A newer version without our change therefore means: write again. Once the change has been
seen, a version without it means that somebody has undone it.
"""

from core.model import keys
from core.model.actions import Action, Patch
from core.model.objects import ApiObject
from core.model.storage import PersistentVolume, PersistentVolumeClaim
from core.placement.cluster import Cluster
from core.placement.storage.stock import Hold, Stock


class VolumeWrites:
    def __init__(self, cluster: Cluster, actions: list[Action]) -> None:
        self._cluster = cluster
        self._actions = actions
        # Claims to take our node off, each with the version last written against.
        self._unpinning: dict[str, str] = {}

    def pursue(self, hold: Hold, claim: PersistentVolumeClaim) -> str:
        """Order what an unbound claim still needs. Returns why it is no use, if so."""
        if hold.node:
            return self._select_node(hold, claim)
        volume = self._cluster.objects(PersistentVolume).get(hold.volume)
        if volume is None or not (
            volume.is_reserved_for(claim) or (volume.is_free and not hold.seen)
        ):
            return "lost the volume that was chosen for it"
        ref, meta = volume.spec.claim_ref, claim.metadata
        if ref and ref.uid:
            hold.seen = True
            return ""
        ours = {"apiVersion": "v1", "kind": "PersistentVolumeClaim"}
        ours |= {"namespace": meta.namespace, "name": meta.name, "uid": meta.uid}
        marks = {} if ref else {"metadata": {"annotations": {keys.BOUND_BY_CONTROLLER: "yes"}}}
        self._order(hold, volume, {**marks, "spec": {"claimRef": ours}})
        return ""

    def unpin(self, key: str) -> bool:
        """Clear `selected-node` if we set it, the claim is unbound and no pod waits on it.

        Returns whether that is now under way. Our write may be yet to show, so the claim is
        looked at again as it changes, until it is bound, gone or held again.
        """
        claim = self._cluster.objects(PersistentVolumeClaim).get(key)
        written = self._unpinning.pop(key, "")
        if claim is None or claim.spec.volume_name or key in self._cluster.index(Stock).holds:
            return False
        self._unpinning[key] = written
        if not is_pinned_by_us(claim):
            return False
        if written != claim.metadata.resource_version:
            self._unpinning[key] = claim.metadata.resource_version
            self._actions.append(Patch(claim, _selection(None)))
        return True

    def claim_changed(self, key: str) -> None:
        if key in self._unpinning:
            self.unpin(key)

    def rejected(self, key: str) -> None:
        """Whoever next needs the claim unpinned orders it again."""
        self._unpinning.pop(key, None)

    def _select_node(self, hold: Hold, claim: PersistentVolumeClaim) -> str:
        if claim.selected_node == hold.node:
            hold.seen = True
        elif claim.selected_node is not None:
            return "was given to another node"
        elif hold.seen:
            return f"cannot be provisioned for {hold.node}: the provisioner asked for another node"
        else:
            self._order(hold, claim, _selection(hold.node))
        return ""

    def _order(self, hold: Hold, target: ApiObject, changes: dict[str, object]) -> None:
        if hold.written_against != target.metadata.resource_version:
            hold.written_against = target.metadata.resource_version
            self._actions.append(Patch(target, changes))


def is_pinned_by_us(claim: PersistentVolumeClaim) -> bool:
    node = claim.selected_node
    return node is not None and node == claim.metadata.annotations.get(keys.OUR_SELECTED_NODE)


def _selection(node: str | None) -> dict[str, object]:
    return {"metadata": {"annotations": {keys.SELECTED_NODE: node, keys.OUR_SELECTED_NODE: node}}}
