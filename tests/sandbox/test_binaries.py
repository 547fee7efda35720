import sys

import pytest
import rattler

from core.sandbox import binaries
from core.sandbox.errors import SandboxError


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(SandboxError, match=r"pip install '\.\[sandbox\]'"):
        binaries.tool("etcd")


def test_failed_download_names_its_cause_and_is_not_taken_for_done(monkeypatch):
    async def offline(*_, **__):
        raise RuntimeError("no route to host")

    monkeypatch.setattr(rattler, "solve", offline)
    with pytest.raises(SandboxError, match=r"conda-forge.*no route to host"):
        binaries.tool("etcd")
    assert not binaries.is_installed()


def test_unusable_cache_folder_says_how_to_move_it(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(SandboxError, match="XDG_CACHE_HOME"):
        binaries.tool("etcd")


@pytest.mark.parametrize(
    ("asked", "version"), [("", "1.34.3"), ("1.32", "1.32.3"), (" v1.33.4\r\n", "1.33.4")]
)
def test_the_environment_picks_the_version(monkeypatch, asked, version):
    monkeypatch.setenv(binaries.VERSION_VARIABLE, asked)
    assert binaries.kubernetes_version() == version


def test_a_version_that_the_sandbox_lacks_is_answered_with_those_it_has(monkeypatch):
    monkeypatch.setenv(binaries.VERSION_VARIABLE, "1.3")
    with pytest.raises(SandboxError, match=r"is '1\.3'.*1\.32\.3, 1\.33\.4, 1\.34\.3"):
        binaries.tool("etcd")
