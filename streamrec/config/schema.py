"""The keys of the config file. docs/configuration.md explains each."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    PositiveFloat,
    ValidationInfo,
    model_validator,
)

from streamrec.config import folders
from streamrec.config.areas import Area, Doorway, require_something_watched
from streamrec.config.frigate import Frigate
from streamrec.config.network import Endpoint, Hosts, Metrics, Mqtt, Ray, Web
from streamrec.config.notify import Rules
from streamrec.config.values import (
    Location,
    Name,
    Retention,
    Section,
    Switch,
    beside_config,
    is_blank,
)

_ADDRESS = re.compile(
    r"""(rtsp|http)s?(:|//)                     # a mistyped scheme
      | [\w.-]+:.*@                             # a login
      | ([\w.-]+@)? ( \d+(\.\d+){3} | \[[\da-f:]+\] | localhost | [\w.-]+\.(local|lan)
                    | [a-z][\w.-]*:\d+ ) (:\d+)? (/|$)
    """,
    re.VERBOSE | re.IGNORECASE,
)

RecogniserName = Literal["neural", "classic"]
Order = Annotated[int, Field(ge=1, le=32)]


def lacks_scheme(source: str) -> bool:
    """Whether it looks like a camera's address, but is no URL."""
    return "://" not in source and bool(_ADDRESS.match(source))


def _source(source: str, info: ValidationInfo) -> str:
    if "://" in source:
        scheme, rest = source.strip().split("://", 1)
        return f"{scheme.lower()}://{rest}"
    if source.isdecimal():
        return f"/dev/video{source}"
    path = beside_config(Path(source), info)
    return source if lacks_scheme(source) and not os.path.lexists(path) else str(path)


def _quarter_turn(degrees: int) -> int:
    if degrees not in (0, 90, 180, 270):
        raise ValueError("expected 0, 90, 180 or 270")
    return degrees


def _size(size: Any) -> str:
    if len(sides := re.findall(r"\d+", str(size))) != 2:
        raise ValueError("give the width and the height, as in 1280x720")
    return "x".join(sides)


def _format(name: str) -> str:
    """`v4l2-ctl` shows some formats under other names than FFmpeg's."""
    return {"mjpg": "mjpeg", "yuyv": "yuyv422"}.get(name.lower(), name.lower())


def _roomy(size: ByteSize) -> ByteSize:
    if size < 10**6:
        raise ValueError("expected 1MB or more, as in 500MB or 2GB")
    return size


class Camera(Section):
    source: Annotated[str, AfterValidator(_source), Field(repr=False)]
    substream: Annotated[str, AfterValidator(_source)] | None = Field(default=None, repr=False)
    loop: bool = False
    rotate: Annotated[int, AfterValidator(_quarter_turn)] = 0  # degrees clockwise
    password_file: Location | None = None
    zones: tuple[Area, ...] = ()
    masks: tuple[Area, ...] = ()
    doorway: Doorway = None
    indoors: bool = False
    min_face: Annotated[int, Field(ge=12)] | None = None
    liveness: bool | None = None  # in place of the config's
    bodies: bool | None = None  # likewise
    hardware_decoder: str | None = None
    ca_file: Location | None = None
    verify_tls: bool = True
    size: Annotated[str, BeforeValidator(_size)] | None = None
    fps: Annotated[float, Field(ge=1, le=120)] | None = None
    format: Annotated[str, AfterValidator(_format)] | None = None

    shorthand = "source"

    def faces_only(self) -> Self:
        """With no check for pictures, and no bodies."""
        return self.model_copy(update={"liveness": False, "bodies": False})

    @model_validator(mode="after")
    def _settings_suit_the_source(self) -> Self:
        if "://" in self.source and (self.size or self.format):
            raise ValueError('"size" and "format" are for webcams. Set them in the camera itself')
        if self.substream == self.source:
            raise ValueError('"substream" is the same as "source". Give the camera\'s small stream')
        if self.ca_file and not self.verify_tls:
            raise ValueError('"ca_file" has no use with "verify_tls: false". Remove one of them')
        require_something_watched(self.zones, self.masks)
        return self


def _has_a_source(given: Any) -> Any:
    if is_blank(given):
        raise ValueError(
            "this camera has no source. Put its address after the colon, "
            'or "source: ADDRESS" on the next line, indented further'
        )
    return given


class Embedder(Section):
    """An ArcFace-style network, fed with (pixel − mean) / scale."""

    path: Location
    channels: Literal["rgb", "bgr"] = "rgb"
    mean: float = 127.5
    scale: PositiveFloat = 127.5


class Matching(Section):
    """Changes to the recogniser's own method."""

    distance: Literal["weighted", "martin", "gap", "frobenius", "largest"] | None = None
    horizon: Annotated[int, Field(ge=1, le=1000)] | Literal["infinite"] | None = None
    inverse: bool | None = None
    false_name_rate: Annotated[float, Field(ge=1e-6, le=0.1)] | None = None
    threshold: PositiveFloat | None = None
    same_face: Annotated[float, Field(ge=0, lt=1)] | None = None
    calibrated_for: str | None = None  # an embedder's fingerprint
    window: Annotated[int, Field(ge=4, le=1000)] | None = None
    order: Order | None = None
    gallery_order: Order | None = None
    inertia: Annotated[float, Field(ge=0, le=1e6)] | None = None


class History(Section):
    keep: Retention = 7 * 86400.0  # seconds
    max_size: Annotated[ByteSize, AfterValidator(_roomy)] = ByteSize(10**9)
    pictures: bool = True
    strangers: bool = True
    path: Location | None = None

    shorthand = "keep"


class Config(Section):
    gallery: Location = Field(default_factory=folders.gallery)
    models: Location = Field(default_factory=folders.models)
    cameras: dict[Name, Annotated[Camera, BeforeValidator(_has_a_source)]] = Field(
        default_factory=dict
    )
    recogniser: RecogniserName = "neural"
    embedder: Embedder | None = None
    precision: Literal["auto", "f32"] = "auto"
    liveness: bool = True
    bodies: bool = True
    learn: bool = False
    matching: Matching = Field(default_factory=Matching)
    events: Endpoint = Field(default_factory=lambda: f"ipc://{folders.runtime() / 'events'}")
    events_group: str | None = None
    estimators: Annotated[int, Field(ge=1, le=256)] = 1
    hosts: Hosts = Field(default_factory=Hosts)
    ray: Ray | None = None
    history: Annotated[History | None, Switch] = None
    web: Annotated[Web | None, Switch] = None
    mqtt: Annotated[Mqtt | None, Switch] = None
    notify: Rules = None
    metrics: Annotated[Metrics | None, Switch] = None
    frigate: Annotated[Frigate | None, Switch] = None

    _file: Path | None = None

    @property
    def file(self) -> Path | None:
        """That which a daemon reloads, and its page changes. Only `run` sets it."""
        return self._file

    def reloaded_from(self, file: Path | None) -> Self:
        copy = self.model_copy()
        copy._file = file and file.absolute()
        return copy

    @property
    def history_path(self) -> Path:
        """By default beside the gallery, so that `forget` finds it even with the history off."""
        beside = self.gallery.with_name(f"{self.gallery.stem}.history.db")
        return (self.history and self.history.path) or beside

    @property
    def needs_pictures(self) -> bool:
        """Whether anything shows, keeps or sends the faces and snapshots of visits."""
        sends = any(rule.pictures for rule in self.notify or ()) or (
            self.mqtt and self.mqtt.snapshots
        )
        return bool(self.learn or self.web or sends or (self.history and self.history.pictures))

    def checks_liveness(self, camera: Camera) -> bool:
        return self.liveness if camera.liveness is None else camera.liveness

    def follows_bodies(self, camera: Camera) -> bool:
        return self.bodies if camera.bodies is None else camera.bodies

    def with_recogniser(self, name: str) -> Self:
        """`matching` was written for the config's own recogniser, so the other goes without."""
        matching = self.matching if name == self.recogniser else Matching()
        return self.model_copy(update={"recogniser": name, "matching": matching})

    def with_matching(self, **changes: object) -> Self:
        return self.model_copy(update={"matching": self.matching.model_copy(update=changes)})
