"""The config, the login, the list of cameras, and `check`."""

import subprocess

import pytest

from harness.commands import in_process
from harness.daemon import write_config
from harness.frigate import PASSWORD, USER, Frigate, camera_of
from harness.rtsp import free_port
from streamrec.config import load
from streamrec.errors import StreamrecError
from streamrec.frigate import client, list_cameras
from streamrec.frigate.survey import check_frigate, survey
from streamrec.video.address import shown

LOCAL = "rtsp://127.0.0.1:8554"


def settings(frigate):
    return load(frigate=frigate).frigate


def fault(attempt, *arguments):
    with pytest.raises(StreamrecError) as caught:
        attempt(*arguments)
    assert "ses@me" not in str(caught.value)
    return caught.value.fault


def logins(frigate):
    return sum(url == "/api/login" for _, url, _ in frigate.requests)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("HTTP://Nvr.lan:5000/", "http://nvr.lan:5000"),
        ("nvr", "http://nvr:5000"),
        ("me:a/b#c@d@nvr:8971", "https://nvr:8971"),
        ("https://[::1]/frigate/api/", "https://[::1]/frigate"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, meant):
    assert str(settings(typed).address) == meant
    assert "a/b" not in repr(settings(typed))


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (f"rtsp://me:{PASSWORD}@nvr", "expected http://HOST:5000"),
        ("https://me@nvr", "needs a password"),
        ({"url": "nvr", "password_file": "a"}, "needs a user"),
        ({"url": "nvr", "ca_file": "a"}, "needs https://"),
        ({"url": "nvr", "browser_url": f"https://me:{PASSWORD}@nvr"}, "leave the login out"),
        ({"url": "nvr", "restream": "nvr"}, "expected rtsp://"),
    ],
)
def test_bad_settings_are_refused(given, problem):
    assert problem in fault(settings, given).problem


def test_only_cameras_that_frigate_reads_from_its_restream_are_offered():
    direct = "rtsp://*:*@192.0.2.9:554/main"
    with Frigate() as frigate:
        streams = "door", "hd", "low", "yard", "shed"
        frigate.config["go2rtc"]["streams"] = dict.fromkeys(streams, direct)
        frigate.config["cameras"] |= {
            "porch": camera_of(f"{LOCAL}/hd?video&audio", "rtsp://localhost:8554/low"),
            "gate": camera_of(direct, f"{LOCAL}/low"),
            "yard": camera_of(direct),
            "shed": camera_of(f"{LOCAL}/shed", enabled=False),
        }
        door, porch, gate, yard, shed = list_cameras(settings(frigate.url))
        assert (door.name, door.source, door.substream) == ("door", f"{LOCAL}/door", None)
        assert (porch.source, porch.substream, porch.note) == (f"{LOCAL}/hd", f"{LOCAL}/low", "")
        assert gate.source == f"{LOCAL}/low" and "too small" in gate.note
        assert not yard.source and "does not restream it" in yard.note
        assert not shed.source and "turned off" in shed.note

        frigate.config["go2rtc"]["rtsp"] = {"username": "me", "password": "{FRIGATE_SECRET}"}
        assert "asks for a login" in list_cameras(settings(frigate.url))[0].note
        own = settings({"url": frigate.url, "restream": "rtsp://me:pw@127.0.0.1:9554/"})
        assert list_cameras(own)[0].source == "rtsp://me:pw@127.0.0.1:9554/door"


def test_a_stream_s_name_cannot_take_the_restream_s_login_to_another_host():
    with Frigate() as frigate:
        frigate.config["go2rtc"]["streams"] = {"a@other.example": []}
        frigate.config["cameras"] = {"door": camera_of(f"{LOCAL}/a@other.example")}
        own = settings({"url": frigate.url, "restream": "rtsp://me:pw@127.0.0.1:9554"})
        assert shown(list_cameras(own)[0].source) == "rtsp://127.0.0.1:9554"


def test_it_logs_in_once_and_again_when_the_session_has_ended():
    with Frigate(login=True) as frigate:
        assert "asks for a login" in fault(list_cameras, settings(frigate.url)).problem
        line = client.Client(settings(f"http://{USER}:{PASSWORD}@{frigate.host}"))
        assert survey(line) == survey(line) and logins(frigate) == 1
        frigate.tokens.clear()
        assert survey(line).version == (0, 18) and logins(frigate) == 2


@pytest.mark.parametrize(("is_limiting", "pause_s"), [(False, 3600), (True, 600)])
def test_a_refused_login_is_repeated_only_much_later_or_with_a_new_password(
    tmp_path, is_limiting, pause_s
):
    (file := tmp_path / "password").write_text("wrong\n")
    with Frigate(login=True) as frigate:
        frigate.is_limiting, now = is_limiting, 0
        given = settings({"url": f"http://{USER}@{frigate.host}", "password_file": file})
        line = client.Client(given, lambda: now)
        for now, count in (0, 1), (5, 1), (pause_s - 1, 1), (pause_s, 2):
            assert (fault(survey, line).code, logins(frigate)) == ("login", count), now
        file.write_text(f"{PASSWORD}\r\n")
        frigate.is_limiting = False
        assert survey(line)


def test_frigate_s_own_certificate_is_trusted_only_if_it_is_given(tmp_path):
    own, other = tmp_path / "own.crt", tmp_path / "other.crt"
    for file in own, other:
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=*"
        files = "-out", file, "-keyout", file.with_suffix(".key")
        subprocess.run([*command.split(), *files], check=True, capture_output=True)
    with Frigate(login=True, certificate=own) as frigate:
        url = f"https://{USER}:{PASSWORD}@{frigate.host}"
        for given in url, {"url": url, "ca_file": other}:
            assert fault(list_cameras, settings(given)).code == "certificate"
        assert not frigate.requests
        assert list_cameras(settings({"url": url, "ca_file": own}))
        assert list_cameras(settings({"url": url, "verify_tls": False}))


@pytest.mark.parametrize(
    ("state", "problem"),
    [
        ({"version": "0.15.2-3bda638"}, "version 0.15"),
        ({"version": "<html>"}, "not that of Frigate"),
        ({"config": {"cameras": []}}, "not that of Frigate"),
        ({"role": "viewer"}, "may not write"),
        ({"is_down": True}, "status 502"),
    ],
)
def test_a_frigate_that_cannot_take_labels_is_a_fault(state, problem):
    with Frigate() as frigate:
        vars(frigate).update(state)
        assert problem in fault(check_frigate, load(frigate=frigate.url)).problem


def test_a_frigate_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_S", 0.1)
    with Frigate() as frigate:
        frigate.awake.clear()
        assert "no answer" in fault(list_cameras, settings(frigate.url)).problem


def test_check_says_which_cameras_are_shared():
    def checked(**more):
        return check_frigate(load(frigate={"url": frigate.url, **more}, cameras={"Porch": "a.mp4"}))

    with Frigate(version="0.16.4") as frigate:
        grade, text = checked(restream=f"rtsp://me:{PASSWORD}@127.0.0.1:8554")
        assert grade == "warning" and "its cameras are door" in text
        assert f'not watched: door: {{source: "{LOCAL}/door"}}' in text
        grade, text = checked(cameras={"Porch": "door"})
        assert grade == "ok" and text.startswith("version 0.16 takes labels for Porch")
        assert check_frigate(load(frigate=frigate.url))[0] == "ok"  # with no camera yet
        frigate.version = "0.19.0"
        assert checked(cameras={"Porch": "door"})[0] == "warning"


def test_check_fails_while_frigate_is_down(tmp_path, gallery):
    url = f"http://127.0.0.1:{free_port()}"
    file = write_config(tmp_path / "streamrec.yaml", gallery=gallery, frigate=url)
    result = in_process("check", "--config", file, check=False)
    assert result.returncode == 1 and f"frigate: {url}: cannot reach it" in result.stdout
