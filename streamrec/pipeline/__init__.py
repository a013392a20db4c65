"""Turns a config into the three stages. Whatever recognises faces starts from a `Pipeline`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from streamrec.config import Camera, Config
from streamrec.recognisers import Recogniser
from streamrec.stages.capture import Capture
from streamrec.stages.decision import Enrolled
from streamrec.stages.estimator import Estimator
from streamrec.stages.matcher import Matcher


class Pipeline:
    def __init__(self, *, config: Config) -> None:
        self.config = config
        self.recogniser = Recogniser(self.config)

    def capture(self, name: str, camera: Camera, first_id: int = 0) -> Capture:
        return Capture(name, camera, self.recogniser.finder, first_id)

    def estimator(self, first_id: int = 0, enrolling: bool = False) -> Estimator:
        method = self.recogniser.method
        if enrolling:
            method = replace(method, same_face=method.same_face_enrolling)
        return Estimator(self.recogniser.observer, method, first_id)

    def matcher(self, prefix: str, people: Iterable[Enrolled] = ()) -> Matcher:
        matcher = Matcher(self.recogniser.method, prefix)
        for person in people:
            matcher.handle(person)
        return matcher


def shared_pipeline(config: Config) -> Pipeline:
    """One for each process, since loading the networks takes longer than playing a short clip."""
    return _loaded(config.model_dump_json())


@lru_cache(maxsize=2)
def _loaded(config: str) -> Pipeline:
    pipeline = Pipeline(config=Config.model_validate_json(config))
    pipeline.recogniser.load()  # a network that will not load is no fault of a clip
    return pipeline
