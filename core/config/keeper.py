"""Which settings are in force: those in the ConfigMaps if they are good, or else the last good.

The scheduler and every webhook worker each run one over the same ConfigMaps. The stored record
is read only by a process that has none of its own, and written only by the scheduler.

Deleting is not a way to change a setting. A value outlives its ConfigMap until that is created
again or another gives the key a new value, and the queue file outlives even its key.
"""

from collections.abc import Iterable
from dataclasses import replace

from core.config.configmaps import Entry, overlay
from core.config.partition import CLOSED_PARTITION
from core.config.settings import (
    KEYS,
    POLICY_GROUP,
    QUEUE_FILE,
    Settings,
    chosen_entries,
    parse_entries,
)
from core.config.state import Kept, Record, read_state, write_state
from core.model import keys
from core.model.actions import Log, Store
from core.model.errors import InvalidInput
from core.model.objects import ConfigMap

_DEFAULTS_IN_FORCE = "settings in force: the defaults"


class Keeper:
    def __init__(self) -> None:
        self.settings = Settings()
        # Whether a process that started now would come to the same settings.
        self.is_shared = False
        self._good: Record | None = None
        self._namespace = ""
        # The log hears only of changes to this, so a start without settings says nothing.
        self.said = [Log(_DEFAULTS_IN_FORCE)]

    @property
    def queue_file(self) -> str | None:
        """The text in force, which is empty for the default queues. None if none is."""
        if self._good is None:
            return None
        return self._good[QUEUE_FILE].text if QUEUE_FILE in self._good else ""

    @property
    def warnings(self) -> list[str]:
        """Why the settings in force are not those in the ConfigMaps, if they are not."""
        return [said.message for said in self.said if said.warning]

    def update(self, configmaps: Iterable[ConfigMap]) -> list[Log | Store]:
        """Takes all that exist, once they have been listed and again after each change."""
        live = {each.metadata.name: each for each in configmaps}
        self._namespace = next((each.metadata.namespace for each in live.values()), self._namespace)
        state = live.pop(keys.STATE_CONFIGMAP, None)
        problems: list[str] = []
        stored = self._recall(state, problems)
        is_lost = bool(problems)

        entries, outlived = self._wanted(live)
        settings, bad = parse_entries(entries)
        problems += bad.values()
        has_no_file = bad.keys() & {QUEUE_FILE, POLICY_GROUP} or (
            is_lost and QUEUE_FILE not in entries
        )
        if self._good is None and has_no_file:
            self.settings = replace(settings, partition=CLOSED_PARTITION)
        elif self._good is None or not bad:
            good = {key: entry for key, entry in entries.items() if key not in bad}
            self._adopt(settings, self._record(good, live, outlived), problems)

        self.is_shared = not (problems or outlived) or (stored is not None and stored == self._good)
        said = [Log(problem, warning=True) for problem in problems]
        said += [] if bad else [Log(text, warning=True) for text in _outliving(outlived, live)]
        said.append(Log(self._in_force(), warning=bool(problems)))
        actions: list[Log | Store] = [] if said == self.said else [*said]
        self.said = said
        if self._good is not None and stored != self._good and self._namespace:
            actions.append(Store(write_state(self._good, self._namespace)))
        return actions

    def _recall(self, state: ConfigMap | None, problems: list[str]) -> Record | None:
        """What is stored. It becomes the last good record if there is none yet."""
        if state is None:
            return None
        try:
            stored = read_state(state)
            if self._good is None:
                settings, bad = parse_entries({key: kept.entry for key, kept in stored.items()})
                if bad:
                    raise InvalidInput("; ".join(bad.values()))
                write_state(stored, self._namespace)
                self.settings, self._good = settings, stored
        except InvalidInput as error:
            if self._good is None:
                problems.append(f"cannot use ConfigMap {keys.STATE_CONFIGMAP}: {error}")
            return None
        return stored

    def _wanted(self, live: dict[str, ConfigMap]) -> tuple[dict[str, Entry], Record]:
        """The entries to put in force, and those among them that no ConfigMap holds any more."""
        good, overlaid = self._good or {}, overlay(live.values())

        def outlives(kept: Kept, winner: Entry | None) -> bool:
            is_revealed = winner is None or winner.fingerprint in kept.overrode
            return kept.configmap not in live and is_revealed

        outlived = {
            key: kept
            for key, kept in good.items()
            if key in KEYS and outlives(kept, overlaid.get(key))
        }
        entries = chosen_entries(overlaid | {key: kept.entry for key, kept in outlived.items()})
        file, winner = good.get(QUEUE_FILE), entries.get(QUEUE_FILE)
        if file and (winner is None or outlives(file, winner)):
            outlived[QUEUE_FILE], entries[QUEUE_FILE] = file, file.entry
        return entries, outlived

    def _record(
        self, entries: dict[str, Entry], live: dict[str, ConfigMap], outlived: Record
    ) -> Record:
        layers = [overlay([live[name]]) for name in keys.SETTINGS_CONFIGMAPS if name in live]

        def keep(entry: Entry) -> Kept:
            rivals = (layer.get(entry.key.removesuffix(".gz"), entry) for layer in layers)
            overrode = tuple(rival.fingerprint for rival in rivals if rival != entry)
            return Kept(entry.configmap, entry.key, entry.text(), overrode)

        # An empty queue file is the default, which needs no keeping.
        return {
            key: outlived.get(key) or keep(entry)
            for key, entry in entries.items()
            if key != QUEUE_FILE or entry.text().strip()
        }

    def _adopt(self, settings: Settings, record: Record, problems: list[str]) -> None:
        """Only what can be stored comes into force, or a restart could change it."""
        try:
            if record != self._good:
                write_state(record, self._namespace)
        except InvalidInput as error:
            problems.append(str(error))
            if self._good is None:
                self.settings = replace(settings, partition=CLOSED_PARTITION)
        else:
            self.settings, self._good = settings, record

    def _in_force(self) -> str:
        if self._good is None:
            return "no queue file is in force, so no pod starts until a valid one is applied"
        parts = [
            f"{kept.key} from {kept.configmap}"
            + (f" (sha256 {kept.entry.digest})" if key == QUEUE_FILE else "")
            for key, kept in sorted(self._good.items())
        ]
        return f"settings in force: {', '.join(parts)}" if parts else _DEFAULTS_IN_FORCE


def _outliving(outlived: Record, live: dict[str, ConfigMap]) -> list[str]:
    deleted = sorted({kept.configmap for kept in outlived.values()} - live.keys())
    texts = [
        f"ConfigMap {name} is gone, and its last good settings stay in force" for name in deleted
    ]
    if (file := outlived.get(QUEUE_FILE)) and file.configmap in live:
        texts.append(
            "no ConfigMap has a queue file, so the last good one stays; an empty one resets"
        )
    return texts
