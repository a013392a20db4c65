"""Builds the three stages from a config. The modules below run them in this process."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from streamrec.config import Camera, Config
from streamrec.config.areas import DoorwayLine
from streamrec.protocol.messages import View
from streamrec.recognisers import Recogniser
from streamrec.stages.bodies import BodyFinder, BodyTracker
from streamrec.stages.capture import Capture
from streamrec.stages.decision import Enrolled
from streamrec.stages.estimator import Estimator
from streamrec.stages.liveness import LivenessCheck
from streamrec.stages.matcher import Matcher
from streamrec.stages.recogniser import Observation, Observer
from streamrec.stages.staying import Networks


class StageFactory:
    """Its stages share one recogniser, and so serve one thread."""

    def __init__(self, config: Config) -> None:
        self.config, self.recogniser = config, Recogniser(config)

    def capture(self, name: str, camera: Camera, first_id: int = 0) -> Capture:
        checked = self.config.checks_liveness(camera)
        liveness = LivenessCheck(self.recogniser.live_score) if checked else None
        finder = self._body_finder(camera)
        line = camera.doorway if isinstance(camera.doorway, DoorwayLine) else None
        bodies = BodyTracker(finder, first_id, line) if finder else None
        return Capture(name, camera, self.recogniser.finder, first_id, liveness, bodies)

    def sub_stream_networks(self, camera: Camera) -> Networks:
        """The embedder is loaded only once someone has settled."""
        parts = self.recogniser

        def observe(view: View) -> Observation:
            return parts.observer.observe(view)

        return Networks(parts.finder, observe, parts.method.same_face, self._body_finder(camera))

    def _body_finder(self, camera: Camera) -> BodyFinder | None:
        return self.recogniser.body_finder if self.config.follows_bodies(camera) else None

    def estimator(
        self, first_id: int = 0, enrolling: bool = False, observer: Observer | None = None
    ) -> Estimator:
        method = self.recogniser.method
        if enrolling:
            method = replace(method, same_face=method.same_face_enrolling)
        return Estimator(observer or self.recogniser.observer, method, first_id)

    def matcher(self, prefix: str, people: Iterable[Enrolled] = ()) -> Matcher:
        matcher = Matcher(self.recogniser.method, prefix)
        for person in people:
            matcher.handle(person)
        return matcher


def shared_factory(config: Config) -> StageFactory:
    """One for each process, since loading the networks takes longer than playing a short clip."""
    return _loaded(config.model_dump_json())


@lru_cache(maxsize=2)
def _loaded(config: str) -> StageFactory:
    factory = StageFactory(Config.model_validate_json(config))
    factory.recogniser.load()  # a network that will not load is no fault of a clip
    return factory
