"""The control plane's programs: pinned conda-forge packages, installed once per user."""

import asyncio
import fcntl
import hashlib
import os
import platform
import shutil
from pathlib import Path

from core.sandbox.errors import SandboxError

VERSION_VARIABLE = "CORRAL_SANDBOX_KUBERNETES"
# The last is the default.
VERSIONS = ("1.32.3", "1.33.4", "1.34.3")

# Written last, so that an interrupted installation is never taken for a whole one.
_COMPLETE = ".complete"


def kubernetes_version() -> str:
    """The release that the environment asks for, as `1.33`, `v1.33` or `1.33.4`."""
    asked = os.environ.get(VERSION_VARIABLE, "").strip() or VERSIONS[-1]
    for version in VERSIONS:
        if asked.lower().removeprefix("v") in (version, version.rpartition(".")[0]):
            return version
    raise SandboxError(
        f"{VERSION_VARIABLE} is {asked!r}, and the sandbox has Kubernetes {', '.join(VERSIONS)}; "
        "name one of those, or unset it"
    )


def tool(name: str) -> Path:
    """The path of etcd, kubectl, helm or a kube-* program. The first call installs them all."""
    ensure_installed()
    path = _prefix() / "bin" / name
    if not path.exists():
        raise SandboxError(f"there is no {name} in {path.parent}")
    return path


def is_installed() -> bool:
    return (_prefix() / _COMPLETE).exists()


def ensure_installed() -> None:
    if is_installed():
        return
    prefix = _prefix()
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "install.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_installed():
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(prefix))
                (prefix / _COMPLETE).touch()
    except OSError as error:
        raise SandboxError(
            f"cannot write to {prefix.parent}: {error.strerror}; "
            "set XDG_CACHE_HOME to another folder"
        ) from error


def _packages() -> list[str]:
    version = kubernetes_version()
    return [
        "etcd==3.4.16",
        f"kubernetes-client=={version}",
        "kubernetes-helm==4.2.0",
        f"kubernetes-server=={version}",
    ]


def _prefix() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    pins = hashlib.sha256(" ".join(_packages()).encode()).hexdigest()[:12]
    return cache / "corral" / f"tools-{pins}"


async def _install(prefix: Path) -> None:
    try:
        import rattler
    except ModuleNotFoundError as error:
        raise SandboxError(
            "the sandbox needs Corral's `sandbox` extra; in a checkout, install it with: "
            "pip install '.[sandbox]' (or add py-rattler to Corral's environment)"
        ) from error
    try:
        records = await rattler.solve(
            ["conda-forge"],
            _packages(),
            gateway=rattler.Gateway(cache_dir=prefix.parent / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=prefix.parent / "packages", show_progress=False
        )
    except Exception as error:  # Rattler's exceptions share no other base.
        raise SandboxError(
            f"cannot install Kubernetes and etcd from conda-forge for "
            f"{platform.system()} {platform.machine()}: {error}"
        ) from error
