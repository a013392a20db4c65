"""A real MQTT broker on loopback, and a client that keeps all it hears."""

import getpass
import json
import os
import secrets
import shutil
import socket
import subprocess
import threading

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from harness.daemon import TIMEOUT_S, until
from harness.rtsp import free_port

USER = "streamrec"


def _program(name):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=path) or pytest.skip(f"needs {name}")


def _run(name, *arguments):
    subprocess.run([_program(name), *arguments], check=True, capture_output=True)


def certificate(folder, name="broker"):
    """One for 127.0.0.1 that signs itself, and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    _run("openssl", *request.split(), *names, "-out", files[0], "-keyout", files[1])
    return files


def certificate_by_recipe(folder):
    """A CA, and a certificate for localhost with its key, made as `man mosquitto-tls` says."""
    ca, ca_key, request, *files = (
        folder / name for name in ("ca.crt", "ca.key", "server.csr", "server.crt", "server.key")
    )
    new = "req", "-new", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"
    own_ca = "-x509", "-extensions", "v3_ca", "-subj", "/CN=home"
    _run("openssl", *new, *own_ca, "-keyout", ca_key, "-out", ca)
    _run("openssl", *new, "-subj", "/CN=localhost", "-keyout", files[1], "-out", request)
    signed = "-CA", ca, "-CAkey", ca_key, "-CAcreateserial"
    _run("openssl", "x509", "-req", "-in", request, *signed, "-out", files[0])
    return ca, files


class Mosquitto:
    """`address` is for the product, and may have a password, TLS or rules. Watchers go free.

    `tls` is a certificate and its key.
    """

    def __init__(self, folder, password=None, tls=None, rules=None):
        self._folder, self._watchers = folder, []
        self._open_port, self.port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        lines = [
            "per_listener_settings true",
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            "set_tcp_nodelay true",
            f"listener {self._open_port} 127.0.0.1",
            "allow_anonymous true",
            f"listener {self.port} 127.0.0.1",
            f"allow_anonymous {'false' if password else 'true'}",
        ]
        if password:
            _run("mosquitto_passwd", "-c", "-b", folder / "logins", USER, password)
            lines.append(f"password_file {folder / 'logins'}")
        if rules:
            (folder / "rules").write_text(rules)
            lines.append(f"acl_file {folder / 'rules'}")
        if tls:
            self.certificate, key = tls
            lines += [f"certfile {self.certificate}", f"keyfile {key}"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.start()

    def start(self):
        command = [_program("mosquitto"), "-c", self._folder / "mosquitto.conf"]
        with (self._folder / "mosquitto.log").open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        until(self._listens, "mosquitto")

    def stop(self, forgetting=False):
        self.process.terminate()
        self.process.wait()
        if forgetting:
            (self._folder / "mosquitto.db").unlink(missing_ok=True)

    def watch(self):
        self._watchers.append(Watcher(self._open_port, lasting=True))
        return self._watchers[-1]

    def retained(self):
        """What a client that joins now is given."""
        watcher = Watcher(self._open_port)
        watcher.close()
        return {m.topic: _read(m.payload) for m in watcher.messages if m.retain}

    def _listens(self):
        assert self.process.poll() is None, (self._folder / "mosquitto.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for watcher in self._watchers:
            watcher.close()
        self.stop()


class Watcher:
    """Hears every topic. When it has been made, it has all that was retained.

    A `lasting` one misses nothing while the broker restarts.
    """

    def __init__(self, port, lasting=False):
        self.messages = []
        self._mark, self._marked = f"mark/{secrets.token_hex(4)}", threading.Event()
        self._client = Client(CallbackAPIVersion.VERSION2, self._mark, clean_session=not lasting)
        self._client.on_message = self._on_message
        self._client.connect("127.0.0.1", port)
        self._client.subscribe("#", qos=int(lasting))
        self._client.publish(self._mark, qos=1)
        self._client.loop_start()
        assert self._marked.wait(TIMEOUT_S)

    def publish(self, topic, payload, retain=False):
        self._client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(TIMEOUT_S)

    def payloads(self, topic):
        return [_read(message.payload) for message in self.messages if message.topic == topic]

    def latest(self, topic):
        return [None, *self.payloads(topic)][-1]

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()

    def _on_message(self, _client, _data, message):
        if message.topic == self._mark:
            self._marked.set()
        elif not message.topic.startswith("mark/"):
            self.messages.append(message)


def _read(payload):
    return json.loads(payload) if payload.startswith(b"{") else payload.decode(errors="replace")
