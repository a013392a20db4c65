"""Apprise against real servers on loopback."""

import email.policy
import io
import json
import logging
import socketserver
import threading

import numpy as np
import pytest
from PIL import Image

from harness.commands import in_process
from harness.daemon import until, write_config
from harness.rtsp import free_port
from harness.webhook import SECRET, Webhook, impersonating
from streamrec.config import load
from streamrec.config.notify import Rule
from streamrec.errors import StreamrecError
from streamrec.notify.services import MAX_WAITING, Outbox, load_services
from streamrec.notify.worker import framed
from streamrec.stages.media import jpeg

JPEG = jpeg(np.zeros((48, 64, 3), np.uint8), 75)
URLS = {
    "ntfy": f"ntfy://127.0.0.1/{SECRET}?mode=private",
    "Discord": f"discord://{'1' * 18}/{SECRET}?tts=no",
    "Telegram": f"tgram://123456789:{SECRET}/100?silent=no",
    "Slack": f"slack://xoxb-1-2-{SECRET}/#door?blocks=no",
    "Matrix": f"matrixs://{SECRET}@127.0.0.1/!room:h?e2ee=no&discovery=no",
    "Mattermost": f"mmost://127.0.0.1/{'a' * 26}?image=no",
    "Pushover": f"pover://{'u' * 30}@{'a' * 30}?priority=0",
}
# What any of them needs to hear in order to go on.
AGREED = {
    **{"ok": True, "channel": "C1", "file_id": "F1", "upload_url": "http://127.0.0.1/upload"},
    **{"user_id": "@streamrec:h", "room_id": "!room:h", "content_uri": "mxc://h/1"},
}


@pytest.fixture(autouse=True)
def no_secret_is_logged(caplog, monkeypatch):
    monkeypatch.setattr("streamrec.notify.services.RETRY_WAITS_S", (0, 0))
    monkeypatch.setattr("apprise.URLBase.throttle", lambda *_, **__: None)
    caplog.set_level(logging.DEBUG)
    # Our log is the root logger's. pytest's own handler also listens to the others.
    logging.root.addHandler(handler := logging.StreamHandler(log := io.StringIO()))
    yield
    logging.root.removeHandler(handler)
    assert SECRET not in log.getvalue()


def outboxes(problems, *urls):
    services = load_services(Rule(urls=[f"{url}&rto=60" for url in urls]))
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
    assert set(problems) == {
        "service 1 of rule 1 (JSON) is too far behind, so notifications are dropped"
    }


def deliver(url, answer=lambda _: (200, AGREED), name="Ada", picture=JPEG):
    """The requests that the service took, and the complaints."""
    problems = []
    with impersonating(answer) as taken:
        (outbox,) = outboxes(problems, url)
        outbox.put(f"{name} at door", f"{name} was seen.", picture)
        until(lambda: not outbox.is_busy)
    return taken, problems


def texts(requests):
    return [request.text for request in requests if "seen." in request.text]


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [(400, 40014, "attachment-cache-dir"), (413, 41301, "status 413"), (429, 42905, "bandwidth")],
)
def test_an_ntfy_that_refuses_pictures_gets_the_text_at_once(monkeypatch, status, code, cause):
    monkeypatch.setattr("streamrec.notify.services.RETRY_WAITS_S", (3600,))
    refusal = status, {"code": code, "http": status, "error": SECRET}
    taken, (problem,) = deliver(URLS["ntfy"], lambda r: refusal if r.has_picture else (200, {}))
    assert len(texts(taken)) == 1
    assert cause in problem and problem.endswith("the text alone") and SECRET not in problem


@pytest.mark.parametrize("status", [403, 413, 500])
@pytest.mark.parametrize("service", ["Discord", "Telegram", "Slack", "Matrix", "Pushover"])
def test_the_text_comes_once_when_the_picture_fails(service, status):
    taken, (problem,) = deliver(URLS[service], lambda r: (status if r.has_picture else 200, AGREED))
    assert len(texts(taken)) == 1
    assert problem.endswith("the text alone")


@pytest.mark.parametrize("service", ["ntfy", "Discord", "Telegram", "Matrix"])
def test_a_service_that_is_busy_for_a_moment_gets_text_and_picture_once(service):
    statuses = iter([503])
    taken, problems = deliver(
        URLS[service], lambda r: (next(statuses, 200) if r.has_picture else 200, AGREED)
    )
    assert (len(texts(taken)), sum(r.has_picture for r in taken), problems) == (1, 1, [])


def test_a_service_that_refuses_everything_is_not_said_to_have_the_text():
    _, problems = deliver(URLS["ntfy"], lambda _: (401, {"code": 40101}))
    assert problems == ["service 1 of rule 1 (ntfy) refused a notification with HTTP status 401"]


def test_a_second_notification_is_not_taken_for_a_repeat_of_the_first():
    (service,) = load_services(Rule(urls=URLS["Discord"]))
    with impersonating(lambda _: (200, {})) as taken:
        service.send("Ada at door", "Ada was seen.")
        service.send("Ada at door", "Ada was seen.")
    assert len(texts(taken)) == 2


NAME = "*A* [b](c) <!here> @room"
IN_MARKDOWN = "\\*A\\* \\[b\\](c) \\<!here\\> @\u200broom"


@pytest.mark.parametrize(
    ("service", "key", "shown"),
    [
        ("Discord", "content", IN_MARKDOWN),
        ("Mattermost", "text", IN_MARKDOWN),
        ("Telegram", "text", "*A* [b](c) &lt;!here&gt; @\u200broom"),
        ("Matrix", "body", "*A* [b](c) <!here> @\u200broom"),
        ("Slack", "attachments", "*A* [b](c) &lt;!here&gt; @room"),
    ],
)
def test_a_name_is_neither_markup_nor_a_mention(service, key, shown):
    taken, _ = deliver(URLS[service], name=NAME, picture=b"")
    (sent,) = map(json.loads, texts(taken))
    assert str(sent[key]).count(shown) == 2  # in the title and in the body
    assert not sent.get("mrkdwn")


def test_a_name_in_a_discord_embed_is_escaped_once():
    taken, _ = deliver(f"{URLS['Discord']}&format=markdown", name="*A*", picture=b"")
    (embed,) = json.loads(taken[0].text)["embeds"]
    assert (embed["title"], embed["description"]) == (r"\*A\* at door", r"\*A\* was seen\.")


def test_a_mail_server_that_refuses_the_picture_gets_plain_text_at_once(monkeypatch):
    monkeypatch.setattr("streamrec.notify.services.RETRY_WAITS_S", (3600,))
    mails, problems = [], []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                mail = b""
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(mail, policy=email.policy.default))
                self.wfile.write(b"552 too large\r\n" if b"snapshot.jpg" in mail else b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"mailto://127.0.0.1:{server.server_address[1]}?from=a@example.org&to=b@example.org"
        (outbox,) = outboxes(problems, url)
        outbox.put(NAME, NAME, JPEG)
        until(lambda: not outbox.is_busy)
        server.shutdown()
    _, mail = mails
    assert mail.get_content_type() == "text/plain"
    assert mail["Subject"] == mail.get_content().strip() == NAME


def test_urls_are_read_from_a_file_as_an_editor_saves_it(tmp_path):
    file = tmp_path / "secret_notify"
    file.write_text("\ufeff# Ada\r\n json://127.0.0.1/a \r\n\r\nform://127.0.0.1/b\r\n")
    services = load_services(Rule(urls="xml://127.0.0.1", urls_file=file))
    assert [s.label for s in services] == [
        "service 1 of rule 1 (XML)",
        "service 2 of rule 1 (JSON)",
        "service 3 of rule 1 (Form)",
    ]


@pytest.mark.parametrize(
    ("notify", "problem"),
    [
        (f"tgram://{SECRET}", "cannot use the URL of service 1"),
        (["json://127.0.0.1", SECRET], "cannot use the URL of service 2"),
        (f"https://127.0.0.1/{SECRET}", "write json:// or jsons://"),
        (f"ntfy://{SECRET}:8080", "has a host but no topic"),
        (f"ntfys://{SECRET}.example.org/", "has a host but no topic"),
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
        load_services(load(write_config(tmp_path / "streamrec.yaml", notify=notify)).notify[0])
    assert problem in str(refusal.value) and SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("ntfy://nas/door", "ntfy"),
        ("ntfy://nas", "the public ntfy.sh"),
        ("ntfys://ntfy.sh:443/door", "the public ntfy.sh"),
    ],
)
def test_the_public_ntfy_server_goes_by_its_name(url, kind):
    (service,) = load_services(Rule(urls=url))
    assert service.label == f"service 1 of rule 1 ({kind})"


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
    assert dead.startswith("fault notify: service 1 of rule 1 (JSON) cannot be reached")
    assert alive.startswith("ok notify: service 2")
    assert server.taken[0].picture


def test_check_only_warns_if_the_text_arrives_without_its_picture(tmp_path, gallery):
    with Webhook(lambda sent: 413 if sent.picture else 200) as server:
        keys = {"gallery": gallery, "recogniser": "classic", "notify": {"urls": server.url()}}
        file = write_config(tmp_path / "streamrec.yaml", **keys)
        line = in_process("check", "--config", file, "--notify").stdout.splitlines()[-1]
    assert line.startswith("warning") and line.endswith("the text alone")


def test_check_tries_each_rule(tmp_path, gallery):
    with Webhook() as one, Webhook() as other:
        rules = [
            {"urls": one.url(), "pictures": False},
            {"urls": other.url(), "hours": "1:00-1:01"},
        ]
        web = {"port": free_port(), "url": "https://door.example"}
        keys = {"gallery": gallery, "recogniser": "classic", "notify": rules, "web": web}
        file = write_config(tmp_path / "streamrec.yaml", **keys)
        assert (
            "service 1 of rule 2 (JSON) took"
            in in_process("check", "--config", file, "--notify").stdout
        )
    (first,), (second,) = one.taken, other.taken
    assert "rule 1" in first.body and not first.picture
    assert second.body.endswith("https://door.example/#history") and second.picture


def test_a_service_is_the_same_at_another_priority_but_not_with_another_topic():
    urls = [f"ntfy://127.0.0.1/{end}" for end in ("a", "a/?priority=high", "b")]
    one, urgent, other = (service.id for service in load_services(Rule(urls=urls)))
    assert one == urgent != other


@pytest.mark.parametrize("service", ["Discord", "Mattermost", "Telegram", "Slack"])
def test_a_link_arrives_whole(service):
    link = "https://my_door.example/#history?visit=a-1"
    with impersonating(lambda _: (200, AGREED)) as taken:
        load_services(Rule(urls=URLS[service]))[0].send("title", f"Ada was seen.\n{link}")
    assert link in texts(taken)[0]


def test_the_person_who_is_meant_is_framed():
    scene = jpeg(np.full((400, 800, 3), 100, np.uint8), 75)
    picture = np.asarray(Image.open(io.BytesIO(framed(scene, [0.5, 0.25, 0.25, 0.5]))).convert("L"))
    rows, columns = np.nonzero(picture > 200)
    edges = columns.min(), rows.min(), columns.max(), rows.max()
    assert edges == pytest.approx((400, 100, 600, 300), abs=12)
    assert (picture[105:295, 405:595] < 120).all()
    assert framed(b"damaged", [0, 0, 1, 1]) == b"damaged"
