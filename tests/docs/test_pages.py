"""What can be checked without a cluster. tests/cluster/test_manual.py does the rest."""

import os
import re
import shlex
from functools import cache

import pytest

from tests.docs.examples import OFFLINE, Rehearsal
from tests.docs.pages import ROOT, Page, blocks, pages
from tests.docs.parsers import Refused, is_known, parse

SOURCES = ("core", "webhook", "manifests", "scripts", "tests", "docs")


@cache
def files():
    found = (path for folder in SOURCES for path in (ROOT / folder).rglob("*"))
    kept = (path.relative_to(ROOT) for path in found if "__pycache__" not in path.parts)
    return [f"/{path}" for path in (*SOURCES, *kept)]


@cache
def parse_span(span):
    parse(shlex.split(span), whole=False)


def target_of(page, link):
    path, _, anchor = link.partition("#")
    name = os.path.normpath(os.path.join(os.path.dirname(page.name), path))  # noqa: PTH118, PTH120
    return name if path else page.name, anchor


def faults_of(page):
    for link in page.links:
        name, anchor = target_of(page, link)
        if "://" in link:
            continue
        if not (ROOT / name).exists() or (anchor and anchor not in pages()[name].anchors):
            yield f"the link {link} leads nowhere"
    for span in page.spans:
        is_path = re.fullmatch(rf"({'|'.join(SOURCES)})/[a-z\d_./-]*|[a-z\d_/]+\.py", span)
        if is_path and not any(each.endswith(f"/{span.rstrip('/')}") for each in files()):
            yield f"there is no file {span}"
        elif " " in span and is_known(span.split()[0]):
            try:
                parse_span(span)
            except Refused as error:
                yield f"`{span}`: {error}"
    for block in page.blocks:
        try:
            if block.language in OFFLINE:
                OFFLINE[block.language](block)
            elif block.language not in Rehearsal.LANGUAGES:
                raise Refused(f"no checker claims a block of the language {block.language!r}")
        except Refused as error:
            yield f"{block}: {error}"


@pytest.mark.parametrize("page", pages().values(), ids=str)
def test_a_page_s_links_paths_and_commands_hold(page):
    faults = list(faults_of(page))
    assert not faults, "\n".join(faults)


def test_the_readme_leads_to_every_page():
    readme = pages()["README.md"]
    linked = {target_of(readme, link)[0] for link in readme.links}
    assert pages().keys() - linked == {"README.md"}


def test_every_page_that_the_source_names_exists():
    texts = (
        (ROOT / name[1:]).read_text()
        for name in files()
        if name.endswith((".py", ".yaml", ".txt", ".tpl")) and not name.startswith("/tests/docs")
    )
    named = {link for text in texts for link in re.findall(r"docs/[\w/-]+\.md[#\w-]*", text)}
    assert named
    assert list(faults_of(Page("source", " ".join(f"[]({link})" for link in named)))) == []


def test_the_manual_has_examples_in_every_language_that_is_checked():
    assert {block.language for block in blocks()} == {*OFFLINE, *Rehearsal.LANGUAGES}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[a](gone.md)", "leads nowhere"),
        ("[a](queues.md#gone)", "leads nowhere"),
        ("`core/engine/gone.py`", "there is no file"),
        ("`corral how`", "how"),
        ("`corral why --loudly`", "--loudly"),
        ("`corral-webhook certs renew`", "renew"),
        ("`kubectl get pods --sideways`", "unknown flag"),
        ("`helm reinstall corral`", "unknown command"),
        ("`scripts/demo --forever`", "--forever"),
        ("`scripts/gone now`", "FileNotFoundError"),
        ("`python -m tests.simulation --seeds many`", "SystemExit"),
        ("`python -m tests.chaos --kills many`", "many"),
        ("`pip install '.[everything]'`", "no extra"),
        ("```\ncorral queues\n```", "no checker claims"),
        ("```toml\na = 1\n```", "no checker claims"),
        ("    corral queues", "no checker claims"),
        ("```text\ncorral queues\n```", "is a command"),
        ("```python\ndef broken(:\n```", "SyntaxError"),
        ("```python\nfrom core.sandbox.sandbox import Sandbox\nSandbox().fly()\n```", "fly"),
        ("```csv title=unread.csv\na,b\n```", "no command reads"),
    ],
)
def test_a_planted_mistake_is_found(text, fault):
    [found] = faults_of(Page("docs/planted.md", text))
    assert fault in found
