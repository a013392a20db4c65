"""Apprise against real servers on loopback."""

import io
import logging
import threading

import numpy as np
import pytest

from harness.commands import in_process
from harness.daemon import until, write_config
from harness.rtsp import free_port
from harness.webhook import SECRET, Webhook
from streamrec.config import load
from streamrec.config.network import Notify
from streamrec.errors import StreamrecError
from streamrec.notify.services import MAX_WAITING, Outbox, load_services
from streamrec.stages.media import jpeg

JPEG = jpeg(np.zeros((48, 64, 3), np.uint8), 75)


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog, monkeypatch):
    monkeypatch.setattr("streamrec.notify.services.RETRY_WAITS_S", (0, 0))
    caplog.set_level(logging.DEBUG)
    # Our log is the root logger's. pytest's own handler also listens to the others.
    logging.root.addHandler(handler := logging.StreamHandler(log := io.StringIO()))
    yield
    logging.root.removeHandler(handler)
    assert SECRET not in log.getvalue()


def outboxes(problems, *urls):
    services = load_services(Notify(urls=[f"{url}&rto=60" for url in urls]))
    return [Outbox(service, problems.append) for service in services]


def test_a_service_that_hangs_holds_up_neither_the_caller_nor_another():
    problems, release = [], threading.Event()
    with Webhook(lambda _: release.wait() and 200) as hung, Webhook() as sound:
        slow, quick = outboxes(problems, hung.url(), sound.url())
        for _ in range(MAX_WAITING + 2):
            slow.put("title", "body", b"")
        quick.put("<b>Zoë</b> at door", "李雷 & *co*", JPEG)
        (sent,) = until(lambda: sound.taken)
        assert not hung.taken
        release.set()
        until(lambda: not slow.is_busy)
    assert (sent.title, sent.body) == ("<b>Zoë</b> at door", "李雷 & *co*")
    assert sent.picture.size == (64, 48)
    assert set(problems) == {"service 1 (JSON) is too far behind, so notifications are dropped"}


def test_a_refusal_is_tried_again_and_at_last_without_the_picture():
    problems = []
    with Webhook(lambda sent: 413 if sent.picture else 200) as server:
        (outbox,) = outboxes(problems, server.url())
        outbox.put("title", "body", JPEG)
        until(lambda: not outbox.is_busy)
    assert [sent.picture for sent in server.taken] == [None]
    assert problems == ["service 1 (JSON) refused a notification with HTTP status 413"] * 2


def test_urls_are_read_from_a_file_as_an_editor_saves_it(tmp_path):
    file = tmp_path / "secret_notify"
    file.write_text("\ufeff# Ada\r\n json://127.0.0.1/a \r\n\r\nform://127.0.0.1/b\r\n")
    services = load_services(Notify(urls="xml://127.0.0.1", urls_file=file))
    assert [s.label for s in services] == [
        "service 1 (XML)",
        "service 2 (JSON)",
        "service 3 (Form)",
    ]


@pytest.mark.parametrize(
    ("notify", "problem"),
    [
        (f"tgram://{SECRET}", "cannot use the URL of service 1"),
        (["json://127.0.0.1", SECRET], "cannot use the URL of service 2"),
        (f"https://127.0.0.1/{SECRET}", "write json:// or jsons://"),
        ({"urls_file": f"json://127.0.0.1/{SECRET}"}, 'Put a URL under "urls"'),
        ({"urls_file": "absent"}, "absent: No such file"),
        ({"urls_file": "/dev/null"}, "holds no URL"),
        ({"url": f"json://127.0.0.1/{SECRET}"}, 'Did you mean "urls"?'),
        ({"urls": f"json://127.0.0.1/{SECRET}", "events": "stranger"}, "'unknown'"),
        ({"urls": f"json://127.0.0.1/{SECRET}", "cooldown": "5"}, "with its unit"),
        (True, "expected a URL"),
    ],
)
def test_a_mistake_is_named_and_no_url_is_shown(tmp_path, notify, problem):
    with pytest.raises(StreamrecError) as refusal:
        load_services(load(write_config(tmp_path / "streamrec.yaml", notify=notify)).notify)
    assert problem in str(refusal.value) and SECRET not in str(refusal.value)


def test_check_sends_only_when_asked_and_says_which_service_fails(tmp_path, gallery):
    def check(*options, **notify):
        keys = {"gallery": gallery, "recogniser": "classic", "notify": notify}
        file = write_config(tmp_path / "streamrec.yaml", **keys)
        output = in_process("check", "--config", file, *options, check=False).stdout
        assert SECRET not in output
        return [" ".join(line.split()) for line in output.splitlines() if " notify: " in line]

    with Webhook() as server:
        urls = [f"json://127.0.0.1:{free_port()}/{SECRET}", server.url()]
        assert [line.split()[0] for line in check(urls=urls, names="Carl")] == ["ok"]
        assert check(urls=urls, names="Karl")[0].startswith('warning notify: "Karl" is not')
        assert not server.taken
        _, dead, alive = check("--notify", urls=urls)
    assert dead.startswith("fault notify: service 1 (JSON) cannot be reached")
    assert alive.startswith("ok notify: service 2")
    assert server.taken[0].picture
