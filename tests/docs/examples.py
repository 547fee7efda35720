"""Checks of the manual's code blocks, by language. Those that need a cluster are in `Rehearsal`."""

import ast
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from unittest.mock import create_autospec, patch

import urllib3
import yaml

from core.config.files import review_file
from core.sandbox import sandbox
from core.sandbox.binaries import tool
from core.sandbox.errors import SandboxError
from tests.docs.pages import ROOT, blocks
from tests.docs.parsers import Refused, is_known, parse
from tests.manifests.chart import CHART, HelmError, helm

PRELUDE = Path(__file__).with_name("prelude.sh").read_text()
FILTERS = ("base64", "cat", "cut", "grep", "gzip", "sed")
# Its `sh` blocks change the cluster, and test_migration.py runs each on a control plane of its own.
MIGRATION = "docs/migration.md"


def check_text(block):
    """A diagram or a message, and no command that is hiding from the other checks."""
    for line in block.text.splitlines():
        if (words := line.removeprefix("$ ").split())[1:] and is_known(words[0]):
            raise Refused(f"{line!r} is a command, so its block must be sh or console")


def check_python(block):
    """A fragment must compile. A program runs, against the signatures of the sandbox."""
    try:
        tree = ast.parse(block.text)
        if isinstance(tree.body[0], ast.Import | ast.ImportFrom):
            stand_in = create_autospec(sandbox.Sandbox)
            stand_in.return_value.__enter__.return_value = stand_in.return_value
            with patch.object(sandbox, "Sandbox", stand_in):
                exec(block.text, {})
    except Exception as error:
        raise Refused(repr(error)) from error


def check_csv(block):
    """The command that names it reads it."""
    if not block.title or not any(block.title in each.text for each in blocks("sh", "console")):
        raise Refused("no command reads this file")


OFFLINE = {"text": check_text, "python": check_python, "csv": check_csv}


class Rehearsal:
    """A folder with the manual's files, from which its examples are tried on a sandbox."""

    LANGUAGES = ("yaml", "sh", "console")

    def __init__(self, box, folder):
        self._box, self.folder = box, folder
        (folder / "manifests").symlink_to(ROOT / "manifests")
        for block in blocks():
            if block.title:
                with (folder / block.title).open("x") as file:
                    file.write(block.text)
        (folder / "bin").mkdir()
        for name in FILTERS:
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def check(self, block):
        if block.language == "yaml":
            self._yaml(block.text)
        elif block.language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M):
                self._session(command, shown)
            if not block.text.startswith("$ "):
                raise Refused("a console block must start with a command")
        elif block.page != MIGRATION:
            self.shell(block.text)

    def _yaml(self, text):
        try:
            documents = list(yaml.safe_load_all(text))
            if "partitions" in documents[0] or documents[0].get("kind") == "ConfigMap":
                if findings := review_file(text):
                    raise Refused("; ".join(map(str, findings)))
            elif "kind" not in documents[0]:
                helm("template", CHART, "--values=-", stdin=text)
            if "kind" in documents[0]:
                # Under new names, since the scene may hold the object and some kinds cannot change.
                for each in documents:
                    each["metadata"]["name"] += "-example"
                create = "create", "--dry-run=server", "--validate=strict", "--filename=-"
                self._box.kubectl(*create, stdin=yaml.safe_dump_all(documents))
        except (yaml.YAMLError, HelmError, SandboxError) as error:
            raise Refused(str(error)) from error

    def _session(self, command, shown):
        """Each line shown must be printed, in that order, but for its numbers and its spacing."""
        output = self.shell(command)
        printed = iter(map(_gist, output.splitlines()))
        for line in filter(None, map(_gist, shown.splitlines())):
            if line != "..." and line not in printed:
                raise Refused(f"{command} does not print {line!r}, but:\n{output}")

    def shell(self, script):
        noted = self.folder / "noted"
        noted.write_text("")
        # Bash does not look a path up, so each one that starts a command gets a function.
        paths = set(re.findall(r"^ *(?:\w+=\S* )*([\w./-]*/[\w.-]+)(?= |$)", script, re.MULTILINE))
        functions = "".join(f'{path}() {{ note {path} "$@"; }}\n' for path in paths)
        env = {name: value for name, value in self._box.env.items() if not name.startswith("HELM_")}
        env |= {
            "PATH": str(self.folder / "bin"),
            "TOOLS": str(tool("kubectl").parent),
            "SCRIPTS": sysconfig.get_path("scripts"),
            "NOTED": str(noted),
            "COLUMNS": "200",
            "REGISTRY": "team",
            "TOKEN": self._box.token,
        }
        done = subprocess.run(
            [shutil.which("bash", path=os.defpath), "-c", f"{PRELUDE}{functions}{script}\nwait"],
            cwd=self.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode:
            raise Refused(f"exit status {done.returncode}: {done.stdout[-2000:]}")
        for call in noted.read_text().split("\0\n\0")[:-1]:
            argv = call.split("\0")
            self._curl(argv[1:]) if argv[0] == "curl" else parse(argv)
        return done.stdout

    def _curl(self, args):
        """The same request, sent to the sandbox's scheduler whatever host the example names."""
        match args:
            case [url]:
                headers = {}
            case ["-H", header, url]:
                headers = dict([header.split(": ", 1)])
            case _:
                raise Refused("this is not a known form of curl")
        target = urllib3.util.parse_url(url if "://" in url else f"http://{url}")
        headers["Host"] = target.netloc
        address = self._box.scheduler.url + target.request_uri
        reply = urllib3.request("GET", address, headers=headers, retries=False)
        if reply.status != 200:
            raise Refused(f"{url} answers {reply.status}")


def _gist(line):
    return re.sub(r"\d+", "0", " ".join(line.split()))
