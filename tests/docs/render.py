"""Fills the marked regions of the manual's pages. Run as a module, it rewrites them."""

import re
import sys

from tests.docs.pages import ROOT, pages
from tests.docs.tables import TABLES, Undescribed

REGION = re.compile(r"(<!-- scripts/render-docs: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def rendered(text):
    return REGION.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n\n{found[3]}", text)


if __name__ == "__main__":
    for page in pages().values():
        try:
            fresh = rendered(page.text)
        except Undescribed as error:
            sys.exit(f"error: {error}")
        if fresh != page.text:
            (ROOT / page.name).write_text(fresh, encoding="utf-8")
            print(f"Rewrote {page}")
