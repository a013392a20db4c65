"""A real RTSP server on loopback, and cameras that publish files to it."""

import base64
import hashlib
import itertools
import json
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress

import av
import pytest

from harness.daemon import until

_OFF = "rtmp", "hls", "webrtc", "srt"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """mediamtx. Given a password, it lets only the user `viewer` read.

    Given a certificate, it serves `rtsps://` too, on `tls_port`.
    """

    def __init__(self, folder, password=None, transport="tcp", certificate=None, host="127.0.0.1"):
        if not (program := shutil.which("mediamtx")):
            pytest.skip("needs mediamtx on PATH")
        self.host, self.port, self._cameras = host, free_port(), []
        reader = {"user": "any"}
        if password:
            digest = base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
            reader = {"user": "viewer", "pass": f"sha256:{digest}"}
        settings = {
            **dict.fromkeys(_OFF, False),
            "rtspAddress": f"{host}:{self.port}",
            "rtspTransports": [transport],
            "readTimeout": "60s",
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {**reader, "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self._transport = transport
        if transport == "udp":
            even = free_port() & ~1
            settings |= {"rtpAddress": f"127.0.0.1:{even}", "rtcpAddress": f"127.0.0.1:{even + 1}"}
        if certificate:
            self.tls_port = free_port()
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self.tls_port}",
                "rtspServerCert": str(certificate),
                "rtspServerKey": str(certificate.with_suffix(".key")),
            }
        file, self.log = folder / "mediamtx.yml", folder / "mediamtx.log"
        file.write_text(json.dumps(settings))
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, file], cwd=folder, stdout=log, stderr=log)
        until(self._listens, "mediamtx")

    def url(self, path, password=None):
        login = f"viewer:{password}@" if password else ""
        return f"rtsp://{login}{self.host}:{self.port}/{path}"

    @property
    def refused_logins(self):
        return self.log.read_text().count("closed: authentication failed")

    def publish(self, path, clip, key_frames=True, zero=None):
        self._cameras.append(Camera(self.url(path), clip, self._transport, key_frames, zero))
        return self._cameras[-1]

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for camera in self._cameras:
            camera.stop()
        self.process.kill()
        self.process.wait()


class Camera:
    """Sends a clip's packets in a loop, at their own pace.

    Set `stalled` to send nothing while staying connected, and `jump` to shift its timestamps.
    While `key_frames` is false it sends only the first. `zero` is the monotonic time at which the
    clip began, so that two streams can be kept in step, or out of it. What is past is not sent.
    """

    def __init__(self, url, clip, transport, key_frames, zero):
        self.stalled, self.jump, self._zero = False, 0, zero
        self.key_frames = key_frames
        self._stop = threading.Event()
        self._source = av.open(str(clip))
        self._video = self._source.streams.video[0]
        options = {"rtsp_transport": transport}
        self._output = av.open(url, "w", format="rtsp", options=options, timeout=10)
        self._stream = self._output.add_stream_from_template(self._video)
        self._output.start_encoding()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def stop(self):
        self._stop.set()
        self._thread.join()

    def _send(self):
        packets = [packet for packet in self._source.demux(self._video) if packet.size]
        period, tick = 1 / self._video.guessed_rate, self._video.time_base
        first, now = min(packet.pts for packet in packets), time.monotonic()
        started = now if self._zero is None else self._zero
        numbered = enumerate(itertools.cycle(packets))
        with suppress(av.FFmpegError), self._source, self._output:
            for count, original in itertools.islice(numbered, int((now - started) / period), None):
                if self._stop.wait(max(started + count * period - time.monotonic(), 0)):
                    break
                lap = (count - count % len(packets)) * period
                packet = av.Packet(bytes(original))
                packet.time_base, packet.stream = tick, self._stream
                packet.is_keyframe = original.is_keyframe
                # Eight frames of room, since no frame may be shown before it is decoded.
                packet.pts = original.pts - first + round((lap + 8 * period + self.jump) / tick)
                packet.dts = round((count * period + self.jump) / tick)
                left_out = count and original.is_keyframe and not self.key_frames
                if not self.stalled and not left_out:
                    self._output.mux(packet)
