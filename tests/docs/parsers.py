"""Checks of a command line that do not carry it out. Each asks the program's own parser."""

import argparse
import configparser
import importlib.metadata
import importlib.util
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from unittest.mock import patch

import typer
import typer.main

from core.sandbox.binaries import tool
from tests.docs.pages import ROOT
from tests.docs.tables import PROGRAMS


class Refused(Exception):
    pass


class _Parsed(Exception):
    """Stops a program once its arguments have been accepted."""


def is_known(program):
    return program.startswith("scripts/") or _name(program) in _PARSERS


def parse(argv, whole=True):
    """Raises `Refused`. A command that a sentence only mentions need not be `whole`."""
    program, *args = argv
    if not is_known(program):
        raise Refused(f"no checker knows the program {program}")
    try:
        if program.startswith("scripts/"):
            _script(program, args, whole)
        else:
            _PARSERS[_name(program)](_name(program), args, whole)
    except Refused:
        raise
    except (Exception, SystemExit) as error:  # Each parser has exceptions of its own.
        raise Refused(f"{shlex.join(argv)}: {error!r}") from error


def _name(program):
    return re.sub(r"^\S+/bin/|3[.\d]*$", "", program)


def _typer(command, args, whole):
    """A group's flags are only recognised, since --install-completion acts as it is read."""
    _, rest, _ = command.make_parser(typer.Context(command)).parse_args(list(args))
    if hasattr(command, "commands"):
        if rest:
            _typer(command.commands[rest[0]], rest[1:], whole)
    elif whole or rest:
        command.make_context(command.name, list(args)).close()


def _corral(name, args, whole):
    _typer(typer.main.get_command(PROGRAMS[name]), args, whole)


def _with_help(*argv):
    """These programs read every flag before they act on --help. A flag may swallow one of them."""
    argv = [*takewhile(lambda word: word != "--", argv), "--help", "--help"]
    env = {"KUBECONFIG": os.devnull, "KUBERC": "off"}
    done = subprocess.run(argv, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        raise Refused(done.stderr.strip())


def _kubernetes(name, args, whole):
    if name == "kubectl" and args[:1] == ["corral"]:
        _corral("corral", args[1:], whole)
    else:
        _with_help(tool(name), *args)


def _pip(name, args, whole):
    """pipx is not installed here. What the manual gives it is what it hands on to pip."""
    _with_help(sys.executable, "-m", "pip", *args)
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    for extras in re.findall(r"\.\[(.*?)\]", " ".join(args)):
        if unknown := set(extras.split(",")) - set(setup["options.extras_require"]):
            raise Refused(f"there is no extra {unknown}")


def _docker(name, args, whole):
    """The tests need no Docker, so this is the one grammar that is not the program's own."""
    match args:
        case ["build", "--tag", image, "."] | ["push", image]:
            if not image.endswith(f":{importlib.metadata.version('corral')}"):
                raise Refused(f"{image} does not have the tag that the chart asks for")
        case _:
            raise Refused(f"docker {shlex.join(args)} is not a known form")


def _python(name, args, whole):
    match args:
        case []:
            pass
        case ["-m", "venv", _]:
            _with_help(sys.executable, *args)
        case ["-m", module, *rest] if module.startswith("tests."):
            _module(module, rest)
        case _:
            raise Refused(f"python {shlex.join(args)} is not a known form")


def _module(name, args):
    spec = importlib.util.find_spec(name)
    if spec.submodule_search_locations:
        spec = importlib.util.find_spec(f"{name}.__main__")
    source = Path(spec.origin).read_text()
    if "argparse" not in source and "typer.run(" not in source:
        wanted = max(map(int, re.findall(r"sys\.argv\[(\d)\]", source)), default=0)
        if "__main__" not in source or len(args) != wanted:
            raise Refused(f"{name} is no program of {len(args)} arguments")
        return
    parse_args = argparse.ArgumentParser.parse_args

    def only_parse(parser, *_):
        parse_args(parser, args)
        raise _Parsed

    def only_read(function):
        app = typer.Typer()
        app.command()(function)
        _typer(typer.main.get_command(app), args, whole=True)
        raise _Parsed

    with (
        patch.object(argparse.ArgumentParser, "parse_args", only_parse),
        patch.object(typer, "run", only_read),
        patch("signal.signal"),
        suppress(_Parsed),
    ):
        runpy.run_path(spec.origin, run_name="__main__")


def _script(path, args, whole):
    """Each script ends by handing its arguments to one program."""
    source = (ROOT / path).read_text()
    if path == "scripts/test":
        if missing := [each for each in args if "/" in each and not (ROOT / each).exists()]:
            raise Refused(f"there is no {missing[0]}")
        return
    [command] = re.findall(r'\bexec "\$bin/([\w-]+)"(.*)', source)[-1:]
    words = [word for word in shlex.split(" ".join(command)) if word != "-P"]
    if args and "$@" not in words:
        raise Refused(f"{path} takes no arguments")
    parse([each for word in words for each in (args if word == "$@" else [word])], whole)


_PARSERS = {
    **dict.fromkeys(PROGRAMS, _corral),
    **dict.fromkeys(("kubectl", "helm"), _kubernetes),
    **dict.fromkeys(("pip", "pipx"), _pip),
    "docker": _docker,
    "python": _python,
    "ruff": lambda name, args, whole: _with_help(sys.executable, "-m", name, *args),
}
