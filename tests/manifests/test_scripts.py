"""The scripts' shared set-up, in a scratch checkout whose pip only records its calls."""

import shutil
import subprocess
from importlib.metadata import requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "my checkout"
    shutil.copytree(ROOT / "scripts", root / "scripts")
    for name in ("setup.cfg", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, root)
    return root


@pytest.fixture
def venv(checkout, monkeypatch):
    commands = checkout / ".venv/bin"
    # Or scripts/test might install one.
    program(checkout / "browser/chromium", "true")
    monkeypatch.setenv("PATH", str(checkout / "browser"), prepend=":")
    for name in ("python", "pip", "corral", "ruff", "mypy", "lint-imports", "pytest"):
        program(commands / name, f'echo {name} "$@"')
    return commands


def run(checkout, script, *args, env=None):
    command = [shutil.which("bash"), f"{checkout.name}/scripts/{script}", *args]
    return subprocess.run(
        command, cwd=checkout.parent, env=env, capture_output=True, text=True, check=False
    )


def test_dependencies_are_installed_again_only_when_a_pin_changes(checkout, venv):
    first, second = run(checkout, "demo"), run(checkout, "demo", "--exit")
    (checkout / "constraints.txt").write_text("rich==15.0.0\n")
    third = run(checkout, "demo")
    assert ["Installing" in done.stderr for done in (first, second, third)] == [True, False, True]
    assert second.stdout == "corral sandbox --demo --exit\n"


def test_failed_install_shows_pips_words_and_is_tried_again(checkout, venv):
    program(venv / "pip", '[ "$1" = --version ] || { echo "no such version"; exit 1; }')
    for _ in range(2):
        done = run(checkout, "demo")
        assert (done.returncode, done.stdout) == (1, "")
        assert "no such version" in done.stderr


def test_old_python_is_refused_naming_the_version_needed(checkout, tmp_path):
    path = tmp_path / "path"
    program(path / "python3", "exit 1")
    for name in ("cat", "cksum", "dirname"):
        (path / name).symlink_to(shutil.which(name))
    done = run(checkout, "demo", env={"PATH": str(path)})
    assert done.returncode == 1
    assert done.stderr.startswith("error: Corral needs Python 3.11 or newer")
    assert done.stderr.count("\n") == 1


def test_test_script_hands_its_arguments_to_pytest(checkout, venv):
    done = run(checkout, "test", "-k", "taints")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "pytest -k taints")


@pytest.mark.parametrize("check", ["ruff", "mypy", "lint-imports", "pytest"])
def test_test_script_fails_when_any_check_does(checkout, venv, check):
    program(venv / check, "exit 3")
    assert run(checkout, "test").returncode == 3


@pytest.mark.parametrize("half", ["tests/cluster", "--ignore=tests/cluster"])
def test_test_script_fails_when_either_half_of_the_tests_does(checkout, venv, half):
    program(venv / "pytest", f'[ "$1" != {half} ] || {{ echo broken; exit 3; }}')
    done = run(checkout, "test")
    assert (done.returncode, done.stdout.count("broken")) == (3, 1)


def test_every_dependency_is_pinned_to_a_version_that_corral_allows():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pairs = [line.split("==") for line in lines if line and not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in pairs}
    for needed in map(Requirement, requires("corral")):
        assert pins[canonicalize_name(needed.name)] in needed.specifier
