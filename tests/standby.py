"""A world with a second, dormant engine, which takes over wherever the first would restart."""

from core.model.events import Observed
from tests.world import World, decode


class WorldWithStandby(World):
    def __init__(self):
        super().__init__()
        self._start_standby()

    def restart(self):
        self._tidy_standby()
        self.engine = self.standby
        self.engine.set_dormant(dormant=False)
        self._start_standby()

    def settle(self):
        self._tidy_standby()
        actions = super().settle()
        self._tidy_standby()
        return actions

    def _announce(self, change):
        super()._announce(change)
        self.standby.apply(change)

    def _start_standby(self):
        self.standby = self.new_engine()
        self.standby.set_dormant(dormant=True)
        for json in self.objects.values():
            self.standby.apply(Observed(decode(json)))

    def _tidy_standby(self):
        for _ in range(100):
            if (due := self.standby.wake_at) is None or due > self.now:
                return
            self.standby.decide(self.now, 64)
        raise AssertionError("the standby never came to rest")
