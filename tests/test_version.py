"""The version that users see is the one whose upgrade steps head the changelog."""

import re
from pathlib import Path

import yaml

from harness.commands import in_process
from streamrec import __version__


def test_the_changelog_has_a_section_for_each_release_from_this_one_down():
    headings = re.findall(r"(?m)^## (.*)", (Path(__file__).parents[1] / "CHANGELOG.md").read_text())
    assert in_process("--version").stdout == f"streamrec {headings[0]}\n"
    releases = [tuple(map(int, heading.split("."))) for heading in headings]
    assert releases == sorted(set(releases), reverse=True)


def test_the_add_on_has_this_version_or_home_assistant_would_offer_no_update():
    manifest = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_text())
    assert manifest["version"] == __version__
