"""The manifests that ship with Corral, found alike in a checkout and in an installed wheel."""

from pathlib import Path

import manifests


def manifests_dir() -> Path:
    return Path(manifests.__file__).parent
