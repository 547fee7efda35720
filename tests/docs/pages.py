"""The manual's pages, as a Markdown parser sees them."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Block:
    """A code block. One that opens with `yaml title=job.yaml` is a file for commands to name."""

    page: str
    line: int
    language: str
    title: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"


@dataclass(frozen=True)
class Page:
    name: str
    text: str

    def __str__(self):
        return self.name

    @cached_property
    def _tokens(self):
        return MarkdownIt().enable("table").parse(self.text)

    def _inline(self, *kinds):
        return [
            each for token in self._tokens for each in token.children or () if each.type in kinds
        ]

    @property
    def blocks(self):
        found = []
        for token in self._tokens:
            if token.type in ("fence", "code_block"):
                language, _, title = token.info.partition(" title=")
                found.append(Block(self.name, token.map[0] + 1, language, title, token.content))
        return found

    @property
    def spans(self):
        """The code within sentences and tables."""
        return [each.content for each in self._inline("code_inline")]

    @property
    def links(self):
        return [
            each.attrGet("href") or each.attrGet("src")
            for each in self._inline("link_open", "image")
        ]

    @property
    def anchors(self):
        """As GitHub makes them from headings."""
        return {
            re.sub(r"[^\w\- ]", "", self._tokens[at + 1].content.lower()).replace(" ", "-")
            for at, token in enumerate(self._tokens)
            if token.type == "heading_open"
        }


@cache
def pages():
    paths = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
    names = [path.relative_to(ROOT).as_posix() for path in paths]
    return {name: Page(name, (ROOT / name).read_text(encoding="utf-8")) for name in names}


def blocks(*languages):
    found = [block for page in pages().values() for block in page.blocks]
    return [block for block in found if not languages or block.language in languages]
