"""Lists the faces of a video or a photo with their best views, and how prominent each is."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from streamrec.enrolment import likeness
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter
from streamrec.protocol.events import Box, CameraChanged
from streamrec.protocol.messages import Crops, Models, TrackletCrop
from streamrec.stages.estimator import Estimator
from streamrec.stages.views import MAX_VIEWS, Sighting, varied

COMPARED_VIEWS = 4  # of each face in a video, which may show a crowd


@dataclass(frozen=True, slots=True)
class FoundFace:
    clip: Clip  # of its best views
    box: Box = (0, 0, 0, 0)  # where it came in
    dominance: float = math.inf  # it has at least so many times the area of any other face

    @property
    def sample(self) -> Clip:
        """Enough of its views to compare it by."""
        step = math.ceil(len(self.clip.views) / COMPARED_VIEWS)
        return replace(self.clip, views=self.clip.views[::step])


@dataclass(slots=True, eq=False)
class _SeenFace:
    box: Box
    sightings: list[Sighting] = field(default_factory=list)
    areas: dict[float, int] = field(default_factory=dict)  # by the frame's time
    usable: bool = False

    def add(self, time: float, crop: TrackletCrop) -> None:
        self.areas[time] = crop.box[2] * crop.box[3]
        if crop.view:
            self.sightings.append(Sighting(time, crop.view))
        if len(self.sightings) > 8 * MAX_VIEWS:
            self.sightings = varied(self.sightings, 2 * MAX_VIEWS)

    @property
    def total_area(self) -> int:
        return sum(self.areas.values())

    def dominance_over(self, other: "_SeenFace") -> float:
        """Over the whole clip, and also at their largest if they are ever in view together."""
        together = self.areas.keys() & other.areas
        if not other.usable:  # then this face may be its bystander, and is all that was read
            smaller = sum(self.areas[time] < other.areas[time] for time in together)
            return 0 if 2 * smaller > len(self.areas) else math.inf
        at_largest = max(self.areas.values()) / max(other.areas.values()) if together else math.inf
        return min(self.total_area / other.total_area, at_largest)


def faces_of_photo(fitter: Fitter, looks: Iterable[Iterable[TrackletCrop]]) -> list[FoundFace]:
    """From left to right, each with the best of several looks at it."""
    faces = []
    for crops in looks:
        best = max(crops, key=lambda crop: crop.view.quality if crop.view else 0)
        faces.append(_SeenFace(best.box, usable=bool(best.view)))
        faces[-1].add(0.0, best)
    return _found(fitter, faces)


def faces_of_video(
    fitter: Fitter, estimator: Estimator, messages: Iterable[Crops | CameraChanged]
) -> list[FoundFace]:
    """From left to right, from what capture sends of the video."""
    tracks: dict[int, _SeenFace] = {}
    for crops in messages:
        (models,) = estimator.handle(crops)
        if isinstance(crops, Crops) and isinstance(models, Models):
            for crop, track in zip(crops.faces, models.tracks, strict=True):
                if track.seen:
                    face = tracks.setdefault(track.id, _SeenFace(crop.box))
                    face.add(crops.time, crop)
                    face.usable = track.confirmed and bool(track.model and face.sightings)
    return _found(fitter, _joined(fitter, tracks.values()))


def _joined(fitter: Fitter, tracks: Iterable[_SeenFace]) -> list[_SeenFace]:
    """One for each person. Their tracks never share a frame."""

    def are_one(one: _SeenFace, other: _SeenFace) -> bool:
        if not (one.usable and other.usable) or one.areas.keys() & other.areas:
            return False
        first, second = (fitter.clip(varied(f.sightings, COMPARED_VIEWS)) for f in (one, other))
        return likeness.same(fitter, [first], [second])

    people: list[_SeenFace] = []
    for track in sorted(tracks, key=lambda track: -track.total_area):
        if person := next((person for person in people if are_one(person, track)), None):
            person.sightings += track.sightings
            person.areas |= track.areas
        else:
            people.append(track)
    return people


def _found(fitter: Fitter, faces: list[_SeenFace]) -> list[FoundFace]:
    return [
        FoundFace(
            fitter.clip(varied(face.sightings)),
            face.box,
            min((face.dominance_over(f) for f in faces if f is not face), default=math.inf),
        )
        for face in sorted(faces, key=lambda face: face.box)
        if face.usable
    ]
