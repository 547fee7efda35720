"""The settings ConfigMaps, overlaid key by key into one set of texts."""

import gzip
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from core.model import keys
from core.model.errors import InvalidInput
from core.model.objects import ConfigMap

MAX_UNZIPPED_BYTES = 16 * 2**20


@dataclass(frozen=True, slots=True)
class Entry:
    """A key's winning value. It is unzipped only when read, so an unknown key costs nothing."""

    configmap: str
    key: str
    content: str | bytes

    def text(self) -> str:
        return self.content if isinstance(self.content, str) else unzip(self.content)

    @property
    def place(self) -> str:
        return f"{self.key} in ConfigMap {self.configmap}"

    @property
    def digest(self) -> str:
        content = self.content.encode() if isinstance(self.content, str) else self.content
        return sha256(content).hexdigest()[:12]

    @property
    def fingerprint(self) -> str:
        return f"{self.configmap}/{self.digest}"


def overlay(configmaps: Iterable[ConfigMap]) -> dict[str, Entry]:
    """Later ConfigMaps win. Within one, `binaryData` key `X.gz` wins over `data` key `X`."""
    by_name = {configmap.metadata.name: configmap for configmap in configmaps}
    entries: dict[str, Entry] = {}
    for name in keys.SETTINGS_CONFIGMAPS:
        configmap = by_name.get(name, ConfigMap())
        for key, text in configmap.data.items():
            entries[key] = Entry(name, key, text)
        for key, zipped in configmap.binary_data.items():
            # kubectl puts a file here, under its plain key, if it is not UTF-8. That is an error.
            if key.endswith(".gz") or f"{key}.gz" not in configmap.binary_data:
                entries[key.removesuffix(".gz")] = Entry(name, key, zipped)
    return entries


def unzip(zipped: bytes) -> str:
    try:
        with gzip.open(io.BytesIO(zipped)) as file:
            content = file.read(MAX_UNZIPPED_BYTES + 1)
        if len(content) > MAX_UNZIPPED_BYTES:
            raise InvalidInput(f"unzips to more than the limit of {MAX_UNZIPPED_BYTES >> 20} MiB")
        return content.decode()
    except (OSError, EOFError, zlib.error, UnicodeDecodeError) as error:
        raise InvalidInput(f"not gzipped UTF-8 text: {error}") from None
