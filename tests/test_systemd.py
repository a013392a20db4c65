"""The units as systemd reads them. tools/systemd_vm.sh runs them under a real one."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from harness.commands import in_process, refusal, streamrec
from harness.daemon import Daemon
from streamrec import __version__
from streamrec.cli.setup import SHIPPED, make_accounts_and_config, place_files, service
from streamrec.config import load
from streamrec.errors import StreamrecError

UNITS = ["streamrec.service", "streamrec@estimator-2.service"]

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give files to a group")


@pytest.fixture
def root(tmp_path):
    place_files(tmp_path)
    return tmp_path


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def settings(name):
    lines = (SHIPPED / name).read_text().splitlines()
    return [line for line in lines if not line.startswith(("#", "Description="))]


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_systemd_finds_no_fault_in_the_unit(root, unit):
    path = root / "etc/systemd/system" / unit
    assert str(root) not in run("systemd-analyze", "verify", "--recursive-errors=no", path).stderr


@needs_systemd
@pytest.mark.parametrize("unit", UNITS)
def test_the_exposure_is_two_or_lower(root, unit):
    path = root / "etc/systemd/system" / unit
    report = run("systemd-analyze", "security", "--offline=true", path).stdout
    assert float(re.search(r"exposure level for \S+: ([\d.]+)", report)[1]) <= 2.0


def test_a_role_runs_with_the_settings_of_the_whole_daemon():
    whole = settings("streamrec.service")
    expected = [f"{line} --role %i" if line.startswith("ExecStart=") else line for line in whole]
    assert settings("streamrec@.service") == expected


@pytest.mark.parametrize("name", ["streamrec.service", "streamrecctl"])
def test_the_folder_of_secrets_may_be_missing(name):
    """From version 254, systemd removes it when it is empty."""
    (source,) = re.findall(r"BindReadOnlyPaths=(\S+):", (SHIPPED / name).read_text())
    assert source.startswith("-")


def test_the_units_find_the_command_of_the_latest_installation(root):
    command = root / "usr/local/bin/streamrec"
    command.unlink()
    command.symlink_to("/opt/removed/bin/streamrec")
    place_files(root)
    assert run(command, "--version").stdout == f"streamrec {__version__}\n"
    assert os.access(command.with_name("streamrecctl"), os.X_OK)


def test_the_listing_names_every_shipped_file():
    listed = [line.split(" -> ")[0] for line in streamrec("service").stdout.splitlines()]
    assert sorted(listed) == sorted(map(str, SHIPPED.iterdir()))


@needs_systemd
@needs_root
def test_subscribers_may_read_their_own_config_and_no_password(root):
    make_accounts_and_config(root)
    folder = root / "etc/streamrec"
    groups = {row[0]: row for row in (line.split(":") for line in (root / "etc/group").open())}
    subscribers = load(folder / "streamrec.yaml").events_group
    assert groups[subscribers][3].strip() == "streamrec"
    assert (folder / "streamrec.yaml").stat().st_gid == int(groups["streamrec"][2])
    assert [path.name for path in folder.iterdir() if path.stat().st_mode & 0o007] == [
        "subscriber.yaml"
    ]


@needs_systemd
@needs_root
def test_subscribers_are_sent_to_the_socket_of_the_service(root, monkeypatch):
    make_accounts_and_config(root)
    theirs = load(root / "etc/streamrec/subscriber.yaml").events
    (name,) = re.findall(r"^RuntimeDirectory=(.*)", "\n".join(settings(UNITS[0])), re.M)
    monkeypatch.setenv("RUNTIME_DIRECTORY", f"/run/{name}")
    assert load(root / "etc/streamrec/streamrec.yaml").events == theirs


@needs_systemd
@needs_root
def test_installing_again_keeps_the_config(root):
    make_accounts_and_config(root)
    config = root / "etc/streamrec/streamrec.yaml"
    config.write_text("cameras: {desk: 0}\n")
    place_files(root)
    make_accounts_and_config(root)
    assert list(load(config).cameras) == ["desk"]


def test_an_environment_that_the_service_cannot_see_is_refused(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)  # so that a failure here installs nothing
    monkeypatch.setattr(sys, "prefix", "/home/ada/.venv")
    with pytest.raises(StreamrecError, match=r"ada/\.venv: the service cannot see.*/opt/streamrec"):
        service(install=True)


def test_a_reload_fails_on_a_config_that_cannot_be_read_and_the_daemon_knows(tmp_path, gallery):
    (line,) = (line for line in settings("streamrec.service") if line.startswith("ExecReload="))
    with Daemon(tmp_path, gallery=gallery, recogniser="classic") as daemon:
        command = *line.partition(" streamrec ")[2].split(), "--config", daemon.ready().file
        in_process(*command)
        daemon.configure(camras={})
        assert "unknown key" in refusal(*command)
        assert "unknown key" in daemon.status().reload.cause


@needs_root
def test_check_gets_the_limits_of_the_service_and_of_its_edits(tmp_path):
    edit = "[Service]\nIPAddressDeny=any\nIPAddressAllow = localhost \\\n::1\nProtectHome=read-only"
    (tmp_path / "unit").write_text((SHIPPED / "streamrec.service").read_text() + edit + "\n")
    stand_ins = {"systemctl": f"cat {tmp_path}/unit", "systemd-run": 'printf "%s\\n" "$@"'}
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def arguments(command):
        path = f"PATH={tmp_path}:{os.environ['PATH']}"
        return run("env", path, "bash", SHIPPED / "streamrecctl", command).stdout.splitlines()

    given = arguments("check")
    own = {"ProtectSystem=strict", "PrivateTmp=yes", "DeviceAllow=char-video4linux rw"}
    assert own | {"IPAddressDeny=any", "IPAddressAllow=localhost ::1"} <= {*given}
    assert [line for line in given if line.startswith("ProtectHome=")][-1].endswith("read-only")
    assert not [line for line in given if "%" in line]
    assert not own & {*arguments("export")}
