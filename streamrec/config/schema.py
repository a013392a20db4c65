"""The keys of the config file. docs/configuration.md explains each."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat

from streamrec.config import folders
from streamrec.config.cameras import Camera as Camera
from streamrec.config.hosts import Endpoint, Hosts
from streamrec.config.metrics import Metrics
from streamrec.config.mqtt import Mqtt
from streamrec.config.ray import Ray
from streamrec.config.switches import Switch
from streamrec.config.values import Location, Name, Section
from streamrec.config.web import Web

RecogniserName = Literal["neural", "classic"]
Order = Annotated[int, Field(ge=1, le=32)]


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
    threshold: PositiveFloat | None = None
    same_face: Annotated[float, Field(ge=0, lt=1)] | None = None
    calibrated_for: str | None = None  # an embedder's fingerprint
    window: Annotated[int, Field(ge=4, le=1000)] | None = None
    order: Order | None = None
    gallery_order: Order | None = None


class Config(Section):
    gallery: Location = Field(default_factory=folders.gallery)
    models: Location = Field(default_factory=folders.models)
    cameras: dict[Name, Camera] = Field(default_factory=dict)
    recogniser: RecogniserName = "neural"
    embedder: Embedder | None = None
    precision: Literal["auto", "f32"] = "auto"
    matching: Matching = Field(default_factory=Matching)
    events: Endpoint = Field(default_factory=lambda: f"ipc://{folders.runtime() / 'events'}")
    events_group: str | None = None
    estimators: Annotated[int, Field(ge=1, le=256)] = 1
    hosts: Hosts = Field(default_factory=Hosts)
    ray: Ray | None = None
    web: Annotated[Web | None, Switch] = None
    mqtt: Annotated[Mqtt | None, Switch] = None
    metrics: Annotated[Metrics | None, Switch] = None

    def with_recogniser(self, name: str) -> Self:
        """`matching` was written for the config's own recogniser, so the other goes without."""
        matching = self.matching if name == self.recogniser else Matching()
        return self.model_copy(update={"recogniser": name, "matching": matching})

    def with_matching(self, **changes: object) -> Self:
        return self.model_copy(update={"matching": self.matching.model_copy(update=changes)})
