"""What a standby keeps from its engine, so that the engine is warm and yet decides nothing.

The engine is dormant, and is told of everything but the pods that have no node. So it has no
orders to pile up or to regret, and taking over is like a restart with most of the work done.
"""

from core.engine.engine import Engine
from core.engine.membership import arrival_order
from core.kube.watch import Change
from core.model.events import Deleted, Observed
from core.model.objects import ConfigMap
from core.model.pods import Pod


class Standby:
    def __init__(self, engine: Engine) -> None:
        engine.set_dormant(dormant=True)
        self._engine = engine
        self.unbound: dict[str, Pod] = {}
        self._settings: dict[str, ConfigMap] = {}

    def holds_back(self, change: Change) -> bool:
        subject, uid = change.object, change.object.metadata.uid
        if isinstance(subject, ConfigMap):
            self._settings[uid] = subject
            if isinstance(change, Deleted):
                del self._settings[uid]
        elif isinstance(subject, Pod):
            if isinstance(change, Observed) and not subject.spec.node_name:
                self.unbound[uid] = subject
                return True
            self.unbound.pop(uid, None)
        return False

    def hand_over(self) -> None:
        """One ConfigMap comes again, so that the engine asks anew to store the settings."""
        again = list(self._settings.values())[:1]
        self._engine.set_dormant(dormant=False)
        for each in (*again, *sorted(self.unbound.values(), key=arrival_order)):
            self._engine.apply(Observed(each))
