"""The version that users see is the one whose upgrade steps head the changelog."""

import re
from pathlib import Path

from harness.commands import in_process


def test_the_changelog_has_a_section_for_each_release_from_this_one_down():
    headings = re.findall(r"(?m)^## (.*)", (Path(__file__).parents[1] / "CHANGELOG.md").read_text())
    assert in_process("--version").stdout == f"streamrec {headings[0]}\n"
    releases = [tuple(map(int, heading.split("."))) for heading in headings]
    assert releases == sorted(set(releases), reverse=True)
