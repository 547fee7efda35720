"""The ConfigMap `corral-state`, in which the last good settings outlive the processes."""

import gzip

import msgspec

from core.config.configmaps import MAX_UNZIPPED_BYTES, Entry, unzip
from core.model import keys
from core.model.errors import InvalidInput, quoted
from core.model.objects import ConfigMap, Meta, Value

# The API server takes 1 MiB in a ConfigMap's keys and values together.
MAX_STORED_BYTES = 1_000_000

_FORMAT = "1"
_FORMAT_KEY = "format"
_SETTINGS_KEY = "settings.json.gz"


class Kept(Value, frozen=True):
    configmap: str
    key: str
    text: str
    # Fingerprints of the values that it overrode in earlier ConfigMaps.
    overrode: tuple[str, ...] = ()

    @property
    def entry(self) -> Entry:
        return Entry(self.configmap, self.key, self.text)


# By key, as in `chosen_entries`.
Record = dict[str, Kept]


def write_state(record: Record, namespace: str) -> ConfigMap:
    """Raises `InvalidInput` if the record does not fit."""
    encoded = msgspec.json.encode(record)
    zipped = gzip.compress(encoded, compresslevel=6, mtime=0)
    if len(encoded) > MAX_UNZIPPED_BYTES or len(zipped) > MAX_STORED_BYTES:
        raise InvalidInput(
            f"together the settings are too large to be kept in ConfigMap {keys.STATE_CONFIGMAP}, "
            f"which holds {MAX_STORED_BYTES} bytes once gzipped"
        )
    meta = Meta(keys.STATE_CONFIGMAP, namespace)
    return ConfigMap(meta, {_FORMAT_KEY: _FORMAT}, {_SETTINGS_KEY: zipped})


def read_state(state: ConfigMap) -> Record:
    if (version := state.data.get(_FORMAT_KEY)) != _FORMAT:
        raise InvalidInput(f"its format is {quoted(version)}, and this Corral reads {_FORMAT}")
    try:
        return msgspec.json.decode(unzip(state.binary_data.get(_SETTINGS_KEY, b"")), type=Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"{_SETTINGS_KEY} is damaged: {quoted(str(error))}") from None
