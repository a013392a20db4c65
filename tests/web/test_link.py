"""The config's `web` key, the token and the link."""

import pytest

from harness.commands import streamrec
from streamrec.config import load
from streamrec.errors import StreamrecError
from streamrec.web import link


@pytest.fixture
def configured(tmp_path):
    def write(web):
        (tmp_path / "streamrec.yaml").write_text(f"gallery: state/people.db\nweb: {web}\n")
        return load(tmp_path / "streamrec.yaml")

    return write


@pytest.mark.parametrize(
    ("web", "origin"),
    [
        ("true", "http://127.0.0.1:8750"),
        ("9000", "http://127.0.0.1:9000"),
        ("{host: 0.0.0.0}", "http://127.0.0.1:8750"),
        ("{host: '::1', port: 81}", "http://[::1]:81"),
        ("{url: 'https://Cameras.example.org/'}", "https://cameras.example.org"),
    ],
)
def test_the_link_follows_the_config(configured, web, origin):
    assert link(configured(web)).startswith(f"{origin}/#token=")


def test_by_default_the_page_listens_on_loopback(configured):
    assert configured("true").web.host.is_loopback


def test_a_page_that_is_off_has_no_link(configured):
    with pytest.raises(StreamrecError, match='Add "web: true"'):
        link(configured("false"))


def test_the_token_is_private_and_lasts_until_its_file_is_deleted(configured, tmp_path):
    first = link(configured("true"))
    (file,) = (tmp_path / "state").iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    assert streamrec("web", "--config", tmp_path / "streamrec.yaml").stdout == f"{first}\n"
    file.unlink()
    assert link(configured("true")) != first


@pytest.mark.parametrize(("text", "mode"), [("", 0o600), ("x" * 43, 0o644)])
def test_an_empty_or_readable_token_is_refused(configured, tmp_path, text, mode):
    link(config := configured("true"))
    (file,) = (tmp_path / "state").iterdir()
    file.write_text(text)
    file.chmod(mode)
    with pytest.raises(StreamrecError, match="Delete it"):
        link(config)


def test_the_read_only_link_has_another_token_that_lasts(configured, tmp_path):
    config = configured("true")
    printed = streamrec("web", "--read-only", "--config", tmp_path / "streamrec.yaml").stdout
    assert printed.strip() == link(config, read_only=True) != link(config)
