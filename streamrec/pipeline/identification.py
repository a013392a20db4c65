"""Names the faces of one still picture, by the same stages and rule as `replay`."""

from dataclasses import dataclass

from streamrec.pipeline import StageFactory
from streamrec.pipeline.footage import ObserveOnce, still_frames
from streamrec.pipeline.stills import find_faces
from streamrec.protocol.events import Box, CameraChanged, Identified, Report, Scene, Score
from streamrec.stages.matcher import Matcher
from streamrec.video.pictures import StillPicture

CAMERA = "\0still"  # no real camera has this name, so a matcher can follow those meanwhile


@dataclass(frozen=True, slots=True)
class Face:
    """A face in a still picture."""

    name: str | None  # None for anyone who is not enrolled, or not seen well enough
    box: Box  # x, y, width and height, in the pixels of the picture as it was given
    distance: float | None  # to the closest enrolled person, if there was a comparison
    confidence: float | None  # the chance that the name is right, where that is known
    score: float  # how sure the detector is that this is a face


def identify(factory: StageFactory, matcher: Matcher, picture: StillPicture) -> list[Face]:
    """From left to right. The matcher holds the people, and keeps no track of the picture."""
    upright, found, rotation = find_faces(picture, factory.recogniser.finder, quick=True)
    if not found:
        return []
    estimator = factory.estimator(observer=ObserveOnce(factory.recogniser.observer))
    reports: list[Report] = []
    for crops in still_frames(CAMERA, upright, found, factory.recogniser.finder):
        (models,) = estimator.handle(crops)
        reports += matcher.handle(models)
    matcher.handle(CameraChanged(time=models.time, camera=CAMERA, up=False, reason="identified"))
    distances = {r.track: r.candidates[0].distance for r in reports if isinstance(r, Score)}
    confidences = {r.track: r.confidence for r in reports if isinstance(r, Identified)}
    scene = next(report for report in reversed(reports) if isinstance(report, Scene))
    faces = [
        Face(
            face.name,
            _turned_back(face.box, rotation, picture.size),
            distances.get(face.track),
            confidences.get(face.track) if face.name else None,
            float(found[tracklet].score),
        )
        for face, tracklet in zip(scene.faces, scene.tracklets, strict=True)
    ]
    return sorted(faces, key=lambda face: face.box)


def _turned_back(box: Box, rotation: int, size: tuple[int, int]) -> Box:
    """Where a box lies in the picture of this size, from where it lay once that was turned."""
    x, y, width, height = box
    return {
        0: box,
        90: (y, size[1] - x - width, height, width),
        180: (size[0] - x - width, size[1] - y - height, width, height),
        270: (size[0] - y - height, x, height, width),
    }[rotation]
