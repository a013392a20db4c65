"""The manual's links lead somewhere, and its index leads to every page."""

import re

from harness.models import CHECKOUT

PAGES = sorted(
    page for folder in (".", "docs", "examples") for page in (CHECKOUT / folder).glob("*.md")
)


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text())


def links(page):
    """The file and the anchor of each link that stays in the checkout."""
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_leads_to_every_page():
    index = (CHECKOUT / "docs/README.md").resolve()
    listed = {target for target, _ in links(index)}
    assert set(index.parent.glob("*.md")) - listed == {index}
