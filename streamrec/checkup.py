"""Tries all that a daemon would need, without starting one."""

import errno
import multiprocessing
import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from streamrec import home, recognisers
from streamrec.adapters.endpoints import Endpoints
from streamrec.client import local
from streamrec.config import Camera, Config, folders
from streamrec.config.network import Mqtt
from streamrec.config.notify import Rule
from streamrec.daemon.diagnosis import diagnose
from streamrec.discovery import complete, lacks_path
from streamrec.errors import StreamrecError, explained, require_extra
from streamrec.frigate.survey import check_frigate
from streamrec.gallery import Gallery
from streamrec.gallery.database import RESTORE
from streamrec.gallery.transfer import damaged_views
from streamrec.history.access import opened
from streamrec.home.file import HomeFile
from streamrec.pipeline import StageFactory
from streamrec.pipeline.stills import needed_rotation, snapshot
from streamrec.protocol.monitoring import Ending, Grade
from streamrec.publishing.publisher import group_id
from streamrec.stages.media import SCENE_QUALITY, jpeg
from streamrec.stages.motion import MIN_FACE_PX
from streamrec.stages.recogniser import Frame
from streamrec.video import Stream, frames_of
from streamrec.video.address import shown, split_path
from streamrec.video.feed import Feed
from streamrec.video.pairing import StreamSample, find_pair, first_frames, try_pair
from streamrec.video.pictures import StillPicture
from streamrec.video.reader import Reader
from streamrec.video.source import Source

if TYPE_CHECKING:
    from streamrec.notify.services import Service

WATCH_S, WATCH_FILE_S = 3.0, 10.0  # of video; a file's pass faster
HUNG_S = 60.0  # a stream times out before, but a device never does
CAMERAS_AT_ONCE = 32
SERVICE_RUNTIME, SERVICE_TMP = Path("/run/streamrec"), ("/tmp", "/var/tmp")

Outcome = tuple[Grade, str]


@dataclass(frozen=True, slots=True)
class Finding:
    subject: str
    grade: Grade
    text: str


def check_up(config: Config, notifying: bool = False) -> Iterator[Finding]:
    """With `notifying`, each service is sent a notification."""
    yield _finding("config", lambda: _settings(config))
    yield (models := _finding("models", lambda: _models(config)))
    yield _finding("gallery", lambda: _gallery(config))
    if config.history or config.history_path.exists():
        yield _finding("history", lambda: _history(config))
    if mqtt := config.mqtt:
        yield _finding("mqtt", lambda: _broker(mqtt))
    if config.frigate:
        yield try_frigate(config)
    for number, rule in enumerate(config.notify or (), 1):
        yield (services := _finding("notify", partial(_services, rule, number, config)))
        if notifying and services.grade != "fault":
            yield from try_rule(rule, number, config)
    if (switches := _finding("switches", lambda: _switches(config))).text:
        yield switches
    yield from _cameras(config, find_faces=models.grade == "ok")


def _cameras(config: Config, find_faces: bool) -> Iterator[Finding]:
    paused = [name for name in config.cameras if home.is_paused(config, name)]
    yield from (Finding(f"camera {name}", "ok", "it is paused, so not tried") for name in paused)
    # Unlike an executor's, these threads do not keep the process from ending.
    with ThreadPool(min(len(config.cameras), CAMERAS_AT_ONCE) or 1) as pool:
        looks = {
            name: pool.apply_async(_camera_or_path, (config, name, find_faces))
            for name in config.cameras
            if name not in paused
        }
        pairs = {}
        for name, look in looks.items():
            yield (camera := _finding(f"camera {name}", partial(look.get, HUNG_S)))
            if camera.grade != "fault":
                pairs[name] = pool.apply_async(_substream, (config.cameras[name],))
        for name, pair in pairs.items():
            if (substream := _finding(f"sub-stream {name}", partial(pair.get, HUNG_S))).text:
                yield substream


def try_camera(config: Config, name: str, show: Callable[[Frame], object]) -> Iterator[Finding]:
    """`show` is given a frame of each second."""
    yield (camera := _finding("camera", lambda: _camera_or_path(config, name, True, show)))
    if camera.grade != "fault" and config.cameras[name].substream:
        yield _finding("sub-stream", lambda: _substream(config.cameras[name]))


def try_broker(settings: Mqtt) -> Finding:
    return _finding("mqtt", lambda: _broker(settings))


def try_frigate(config: Config) -> Finding:
    return _finding("frigate", lambda: check_frigate(config))


def try_history(config: Config) -> Finding:
    return _finding("history", lambda: _history(config))


def _finding(subject: str, attempt: Callable[[], Outcome]) -> Finding:
    try:
        return Finding(subject, *attempt())
    except (StreamrecError, OSError) as error:
        return Finding(subject, "fault", explained(error))
    except multiprocessing.TimeoutError:
        return Finding(subject, "fault", "it sends nothing. Unplug it, and plug it in again.")


def _settings(config: Config) -> Outcome:
    # Whether an embedder is calibrated is told below.
    recognisers.method(
        config if recognisers.is_calibrated(config) else recognisers.provisional(config)
    )
    if config.events_group:
        group_id(config.events_group)
    for extra in ("web", "mqtt", "notify", "metrics", "ray"):
        if getattr(config, extra):
            require_extra(extra)
    ends = Endpoints(config)
    events = ends.events()  # making an address checks its length and its keys
    ends.models()
    for number in range(1, ends.estimators + 1):
        ends.crops(number)
    if events.path and events.path.exists() and not events.path.is_socket():
        return "fault", f'{events.path}: is not a socket. Name another path under "events".'
    if not config.hosts.several:  # or they may be meant for another machine
        _require_listeners(config)
    if not config.cameras:
        return "warning", 'there is nothing to watch. Add a camera under "cameras".'
    return "ok", f"events on {config.events}"


def _require_listeners(config: Config) -> None:
    ports = {k: (str(s.host), s.port) for k in ("web", "metrics") if (s := getattr(config, k))}
    if path := Endpoints(config).events().path:
        _require_writable(path, '"events"')
    else:
        host, _, port = config.events.removeprefix("tcp://").rpartition(":")
        ports["events"] = host.strip("[]*"), int(port)
    for key, (host, port) in ports.items():
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE or not _is_running(config):
                    raise StreamrecError(
                        f"cannot listen on port {port} of {host or 'this machine'}: "
                        f'{error.strerror}. Give "{key}" an address of this machine, '
                        "and a free port of 1024 or more."
                    ) from None


def _is_running(config: Config) -> bool:
    try:
        return bool(local.status(config))
    except StreamrecError:
        return False


def _require_writable(path: Path, key: str) -> None:
    folders.require_place(path, key)
    if folders.runtime() == SERVICE_RUNTIME and any(map(path.is_relative_to, SERVICE_TMP)):
        problem = "the service's temporary folders are its own, and emptied whenever it stops"
    elif path.is_file() and not os.access(path, os.W_OK):
        problem = "it cannot be written"
    else:
        return
    raise StreamrecError(f"{path}: {problem}. Leave {key} unset, or name another path.")


def _models(config: Config) -> Outcome:
    StageFactory(config).recogniser.load()
    if any(map(config.checks_liveness, config.cameras.values())):
        recognisers.chosen(config).live_score(config)
    try:
        if any(map(config.follows_bodies, config.cameras.values())):
            recognisers.chosen(config).body_finder(config)
    except StreamrecError as error:
        return "warning", str(error)
    return "ok", f"the {config.recogniser} recogniser loads"


def _history(config: Config) -> Outcome:
    path = config.history_path
    if not config.history:
        with suppress(StreamrecError), opened(path) as history:
            if history.state("keep"):
                return "warning", f"it is off, but {path} holds visits until they expire"
        return "warning", f"it is off, and nothing in {path} expires. Delete that file."
    _require_writable(path, 'the "path" of "history"')
    with opened(path, config.history.keep):  # refuses a file of another kind, or of a newer format
        return "ok", f"visits are kept in {path}"


def _gallery(config: Config) -> Outcome:
    path = config.gallery
    if config.web or not path.exists():  # otherwise a daemon can do with reading it
        _require_writable(path, '"gallery"')
    with Gallery(path, missing_ok=True) as gallery:
        people, damage = gallery.names(), [*damaged_views(gallery)]
        if not gallery.is_sound():
            return "fault", f"{path}: {'; '.join(['the file is damaged', *damage])}. {RESTORE}"
        if damage:
            return "fault", f"{path}: {'; '.join(damage)}. Enrol or import them again."
        if gallery.file.state("scrub"):
            return "warning", f"{path}: a `forget` is unfinished. Free some space, and repeat it."
    if not people:
        return "warning", f"nobody is enrolled in {path}. Use `streamrec enroll`."
    return "ok", f"{len(people)} enrolled in {path}"


def _switches(config: Config) -> Outcome:
    """The text is empty if there is nothing to say."""
    is_armed = HomeFile(config).read().armed
    return ("ok", "") if is_armed else ("warning", "notifications are off until `streamrec arm`")


def _broker(settings: Mqtt) -> Outcome:
    require_extra("mqtt")
    from streamrec.mqtt.login import try_login

    try_login(settings)
    return "ok", f"{settings.address} accepts the login"


def _services(settings: Rule, number: int, config: Config) -> Outcome:
    require_extra("notify")
    from streamrec.notify.services import load_services

    services = load_services(settings, number)
    with Gallery(config.gallery, missing_ok=True) as gallery:
        if absent := [name for name in settings.names if gallery.find(name) is None]:
            return (
                "warning",
                f'"{absent[0]}" is not enrolled, but rule {number} lists it under "names"',
            )
    if absent := [camera for camera in settings.cameras if camera not in config.cameras]:
        return "warning", f'"{absent[0]}" is no camera of this config, but rule {number} lists it'
    if config.web and config.web.is_anywhere:
        return "warning", f'rule {number} sends no links to the page. For those, set "web.url"'
    labels = (s.label if s.takes_pictures else f"{s.label} without pictures" for s in services)
    return "ok", f"{', '.join(labels)}; `streamrec check --notify` sends a test"


def try_rule(
    settings: Rule, number: int, config: Config, picture: bytes = b""
) -> Iterator[Finding]:
    """Sends each service a test, with this JPEG or else a grey one."""
    from streamrec.notify import wording
    from streamrec.notify.services import load_services

    picture = picture or jpeg(np.full((360, 640, 3), 128, np.uint8), SCENE_QUALITY)
    message = *wording.trial(config, number), picture if settings.pictures else b""
    for service in load_services(settings, number):
        yield _finding("notify", partial(_trial, service, *message))


def _trial(service: "Service", title: str, body: str, picture: bytes) -> Outcome:
    from streamrec.notify.services import PictureRefused

    try:
        service.send(title, body, picture)
    except PictureRefused as error:
        return "warning", str(error)
    return "ok", f"{service.label} took a test notification"


def _camera_or_path(
    config: Config, name: str, find_faces: bool, show: Callable[[Frame], object] = id
) -> Outcome:
    """Some cameras need no path, so one is sought only if the address fails without."""
    camera = config.cameras[name]
    try:
        return _camera(config, name, find_faces, show)
    except StreamrecError as error:
        if not lacks_path(camera.source) or error.fault.code not in ("no_video", "unsupported"):
            raise
    found = complete(camera)
    advice = f"Add this to the end of its source: {split_path(found.source)[1]}"
    if found.substream and not camera.substream:
        line = f"substream: {shown(camera.source)}{split_path(found.substream)[1]}"
        advice += f"\n    and this line under it:\n    {line}"
    return "fault", f"{shown(camera.source)}: the address needs a path. {advice}"


def _camera(
    config: Config, name: str, find_faces: bool, show: Callable[[Frame], object]
) -> Outcome:
    camera = config.cameras[name]
    # Left to itself, capture would overlook the small faces that we want to tell of.
    keen = camera.faces_only().model_copy(update={"min_face": camera.min_face or MIN_FACE_PX})
    pipeline = StageFactory(config)  # a network serves one thread
    capture = pipeline.capture(name, keen) if find_faces else None
    widths: dict[int, int] = {}
    flaws: dict[int, str] = {}
    snapshots: dict[int, StillPicture] = {}  # one for each second
    video, frames = "", 0
    for frame, codec in _sample(name, camera):
        video = "{}x{} {}".format(*frame.picture.size, codec)
        frames += 1
        if int(frame.time) not in snapshots:
            snapshots[int(frame.time)] = snapshot(frame.picture)
            show(frame)
        for face in (f for c in (capture.handle(frame) if capture else ()) for f in c.faces):
            if face.confirmed:
                widths[face.id] = max(face.box[2], widths.get(face.id, 0))
                flaws[face.id] = face.flaw
    if not video:
        return "fault", "no picture can be decoded"
    if camera.min_face and camera.min_face > max(frame.picture.size):
        return "fault", f'{video}; no face can be {camera.min_face} px wide. Lower "min_face".'
    if frames == 1 and not camera.loop:
        return "fault", f"{video}; it gives one picture, which is too little to name anyone"
    if capture and (turn := needed_rotation(snapshots.values(), pipeline.recogniser.finder)):
        lie = "are upside down" if turn == 180 else "lie on their side"
        return (
            "fault",
            f'{video}; faces {lie}. Set "rotate: {(camera.rotate + turn) % 360}" for it.',
        )
    grade, faces = _faces(widths, flaws) if capture else ("ok", "faces were not sought")
    return grade, f"{video}; {faces}"


def _substream(camera: Camera) -> Outcome:
    """The text is empty if it has none, and none is found."""
    if camera.substream:
        main, sub = try_pair(camera, camera.substream)
        return "ok", f"{sub}; it shows the same scene, and {_saving(main, sub)}"
    if found := find_pair(camera):
        guess, main, sub = found
        return "ok", f"found {sub} of the same scene, which {_saving(main, sub)}. {guess.advice}"
    return "ok", ""


def _saving(main: StreamSample, sub: StreamSample) -> str:
    saved = max(1 - sub.cpu / main.cpu, 0) if main.cpu else 0
    return f"saves {saved:.0%} of the decoding ({main.cpu:.1%} of a core) while nothing moves"


def _sample(name: str, camera: Camera) -> Iterator[tuple[Frame, str]]:
    """Frames and their codec, as the daemon gets them. A file is not slowed to its own pace."""
    if Source(camera).is_file:
        with Stream(camera) as stream:
            yield from ((f, stream.codec.name) for f in frames_of(stream, seconds=WATCH_FILE_S))
    else:
        feed = Feed(name, Reader(camera), time)
        yield from ((frame, feed.codec) for frame in first_frames(feed, WATCH_S))


def _faces(widths: dict[int, int], flaws: dict[int, str]) -> Outcome:
    """Each face counts at its best, since people come closer."""
    if not widths:
        return "ok", "nobody in view. Stand where people will, and check again."
    smallest, largest = min(widths.values()), max(widths.values())
    seen = f"faces {smallest if smallest == largest else f'{smallest} to {largest}'} px wide"
    diagnosis = diagnose([Ending("unknown", flaw) for flaw in flaws.values()])
    return diagnosis.grade, f"{seen}; {diagnosis}" if diagnosis.flaws else seen
