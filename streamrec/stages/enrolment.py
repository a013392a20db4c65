"""Lists the faces of a clip or photo with their best views, and grades an enrolment."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from streamrec.dynamics import Arma
from streamrec.protocol.events import Box
from streamrec.protocol.messages import Crops, Models, View
from streamrec.stages.geometry import Rect
from streamrec.stages.recogniser import Method
from streamrec.stages.views import assess, features, turn

MAX_VIEWS = 24  # kept of one clip
DOMINANCE = 2.0  # the main face covers this many times the area of any other, over the clip
GROUP_DOMINANCE = 16.0  # in a group, whoever stands in front may be anyone
GROUP_FACES = 3  # in one frame make a video show a group, as any photo does that is no portrait
PORTRAIT_SHARE = 0.35  # of a portrait's longer side, which the face in its middle spans
MIN_QUALITY_SHARE = 0.4  # of the best view's quality; a worse view is not kept
MIN_TURN_SPREAD_PX = 6.0  # the range of `turn` when a head looks 15° to each side

_TIPS = {
    "pose": "look towards the camera",
    "size": "come closer, so that the face is 50 pixels wide or more",
    "sharpness": "hold still, and check the focus",
    "exposure": "put more even light on the face",
}


@dataclass(frozen=True, slots=True)
class Sighting:
    time: float
    view: View


@dataclass(frozen=True, slots=True)
class FoundFace:
    """One of the faces that a source shows."""

    box: Box  # where it came in
    sightings: list[Sighting]  # its best views
    main: bool  # any other is a bystander's


def faces_of_photo(looks: Iterable[Crops], size: tuple[int, int]) -> list[FoundFace]:
    """From left to right, each with the best of several looks at it."""
    best: dict[int, tuple[Box, View]] = {}
    for face in (face for crops in looks for face in crops.faces):
        if face.view and (face.id not in best or face.view.quality > best[face.id][1].quality):
            best[face.id] = face.box, face.view
    faces = sorted(best.values(), key=lambda face: face[0])

    def is_main(box: Box) -> bool:
        area, others = box[2] * box[3], [b[2] * b[3] for b, _ in faces if b is not box]
        factor = DOMINANCE if _is_portrait(Rect(*box), size) else GROUP_DOMINANCE
        return all(factor * other <= area for other in others)

    return [FoundFace(box, [Sighting(0.0, view)], is_main(box)) for box, view in faces]


def _is_portrait(face: Rect, size: tuple[int, int]) -> bool:
    middle = Rect(size[0] / 2, size[1] / 2, 1, 1)
    return face.side >= PORTRAIT_SHARE * max(size) and face.overlap(middle) > 0


@dataclass(slots=True)
class _Person:
    """Someone in the clip."""

    box: Box  # where they came in
    model: Arma
    sightings: list[Sighting] = field(default_factory=list)
    areas: dict[float, int] = field(default_factory=dict)  # of their face, by frame
    confirmed: bool = False

    @property
    def prominence(self) -> float:
        times = sorted(self.areas)
        steps = np.minimum(np.diff(times, append=times[-1] + 0.1), 0.5)
        return float(steps @ [self.areas[time] for time in times])


class FaceCollector:
    """Watches a clip go through capture and the estimator."""

    def __init__(self, method: Method) -> None:
        self._method = method
        self._tracks: dict[int, _Person] = {}

    def handle(self, crops: Crops, models: Models) -> None:
        for face, track in zip(crops.faces, models.tracks, strict=True):
            if face.view and track.seen and track.model:
                person = self._tracks.setdefault(track.id, _Person(face.box, track.model))
                person.model, person.confirmed = track.model, track.confirmed
                person.areas[crops.time] = face.box[2] * face.box[3]
                person.sightings.append(Sighting(crops.time, face.view))
                if len(person.sightings) > 8 * MAX_VIEWS:
                    person.sightings = varied(person.sightings, 2 * MAX_VIEWS)

    def faces(self) -> list[FoundFace]:
        """From left to right."""
        people = self._people()
        faces_by_frame = Counter(time for person in people for time in person.areas)
        is_group = any(count >= GROUP_FACES for count in faces_by_frame.values())
        factor = GROUP_DOMINANCE if is_group else DOMINANCE
        dominated = all(factor * p.prominence <= people[0].prominence for p in people[1:])
        return [
            FoundFace(person.box, varied(person.sightings), dominated and person is people[0])
            for person in sorted(people, key=lambda person: person.box)
        ]

    def _people(self) -> list[_Person]:
        """The people, most prominent first. One person's tracks never share a frame."""
        people: list[_Person] = []
        confirmed = (track for track in self._tracks.values() if track.confirmed)
        for track in sorted(confirmed, key=lambda track: -track.prominence):
            for person in people:
                distance = self._method.metric.compare(track.model, person.model).distance
                if distance <= self._method.threshold and not person.areas.keys() & track.areas:
                    person.sightings += track.sightings
                    person.areas |= track.areas
                    break
            else:
                people.append(track)
        return sorted(people, key=lambda person: -person.prominence)


def varied(sightings: Sequence[Sighting], count: int = MAX_VIEWS) -> list[Sighting]:
    """Choose good views that differ as much as possible in pose, light and time."""
    quality = np.array([sighting.view.quality for sighting in sightings])
    quality[quality < MIN_QUALITY_SHARE * quality.max()] = 0
    traits = np.array([_traits(sighting) for sighting in sightings])
    novelty = np.full(len(sightings), 9.0)
    chosen: list[int] = []
    while len(chosen) < count and (worth := quality * novelty).max() > 0.25 * quality.max():
        chosen.append(int(worth.argmax()))
        novelty = np.minimum(novelty, np.linalg.norm(traits - traits[chosen[-1]], axis=1))
    return [sightings[index] for index in sorted(chosen)]


def _traits(sighting: Sighting) -> tuple[float, ...]:
    """Scaled so that a step of 1 makes a noticeably different view."""
    pose = turn(sighting.view.landmarks) / 4
    return pose.real, pose.imag, sighting.view.crop[::4, ::4].mean() / 20, sighting.time / 2


@dataclass(frozen=True, slots=True)
class Appraisal:
    grade: str
    views: int
    tips: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.grade}, with {self.views} view{'s' * (self.views != 1)}"

    def __str__(self) -> str:
        verdict = f"{self.summary}."
        return f"{verdict} To improve it: {'; '.join(self.tips)}." if self.tips else verdict


def appraise(clips: Sequence[Sequence[View]]) -> Appraisal:
    views = [view for clip in clips for view in clip]
    best = sorted(views, key=lambda view: -view.quality)[:5]
    qualities = [assess(features(view.crop, view.landmarks), view.landmarks) for view in best]
    tips = [tip for part, tip in _TIPS.items() if fmean(getattr(q, part) for q in qualities) < 0.8]
    turns = [turn(view.landmarks).real for view in views]
    if max(turns) - min(turns) < MIN_TURN_SPREAD_PX:
        tips.append("add views with the head turned a little to each side")
    if len(clips) == 1:
        tips.append("add a clip or photo from another day, in other light")
    clarity = fmean(view.quality for view in best)
    grade = "poor" if clarity < 0.45 else "good" if clarity > 0.75 and len(views) >= 5 else "fair"
    return Appraisal(grade, len(views), tuple(tips))
