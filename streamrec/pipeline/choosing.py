"""Chooses the person's face in each source that shows several.

It is the face that the user chose; or else the one that matches the person's stored views, or
their other sources; or else the main face. If none of these settles it, the user is asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from streamrec.errors import StreamrecError
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter
from streamrec.stages import likeness
from streamrec.stages.enrolment import FoundFace, Sighting, varied
from streamrec.stages.likeness import Samples

COMPARED_VIEWS = 4  # of each face in a video, which may show a crowd


@dataclass(slots=True, eq=False)
class SourceFaces:
    label: str
    faces: list[FoundFace]  # from left to right
    folder: str = ""  # in which it was found; then the enrolment can do without it
    chosen: FoundFace | None = None

    def choose(self, number: int) -> None:
        if number > len(self.faces):
            raise UnclearFace([self], f"it has no face number {number}, only {self._places()}.")
        self.chosen = self.faces[number - 1]

    def question(self) -> str:
        return f"which of its {len(self.faces)} faces is meant? ({self._places()})"

    def choice(self) -> str:
        number, (x, y, *_) = next(
            (n, f.box) for n, f in enumerate(self.faces, 1) if f is self.chosen
        )
        return f"{self.label}: took face {number} of {len(self.faces)}, at x={x} y={y}."

    def _places(self) -> str:
        faces = enumerate(self.faces, 1)
        return ", ".join(f"{n} at x={face.box[0]} y={face.box[1]}" for n, face in faces)


class UnclearFace(StreamrecError):
    """In each of these sources, several faces could be the one to enrol."""

    def __init__(self, sources: Sequence[SourceFaces], problem: str = "") -> None:
        super().__init__(f"{sources[0].label}: {problem or sources[0].question()}")
        self.sources = sources


def choose_faces(fitter: Fitter, sources: Sequence[SourceFaces], stored: Sequence[Clip]) -> None:
    """Sets `chosen` where it can. `stored` are the clips that the person has."""
    if not (unsettled := _unsettled(sources)):
        return
    faces = {s: [_samples(fitter, face.sightings) for face in s.faces] for s in unsettled}
    # What the person looks like, by the best evidence that there is.
    reference = (
        [*map(fitter.samples, stored)]
        or _commonest(fitter, sources)
        or _face_in_all(fitter, [*faces.values()])
    )
    if not reference:
        take_main_faces(sources)
        reference = _commonest(fitter, sources)
    if reference:
        for source in _unsettled(sources):
            if (place := likeness.pick(fitter.method, faces[source], reference)) is not None:
                source.chosen = source.faces[place]
    take_main_faces(sources)


def take_numbered_faces(sources: Sequence[SourceFaces], number: int) -> None:
    """In the unsettled sources that show several. If none shows several, it applies to all."""
    several = [source for source in sources if source.faces[1:]]
    for source in _unsettled(several) if several else sources:
        source.choose(number)


def take_main_faces(sources: Sequence[SourceFaces]) -> None:
    for source in _unsettled(sources):
        source.chosen = next((face for face in source.faces if face.main), None)


def _unsettled(sources: Sequence[SourceFaces]) -> list[SourceFaces]:
    return [source for source in sources if not source.chosen]


def _commonest(fitter: Fitter, sources: Sequence[SourceFaces]) -> list[Samples]:
    """The clips of the person whom most of the settled sources show."""
    clips = [fitter.samples(fitter.clip(s.chosen.sightings)) for s in sources if s.chosen]
    if not clips:
        return []
    return [clips[place] for place in likeness.of_one_person(fitter.method, clips, [])]


def _face_in_all(fitter: Fitter, groups: list[list[Samples]]) -> list[Samples]:
    """The one face that is in each of two or more groups, or nothing."""
    place = likeness.in_all(fitter.method, groups) if len(groups) > 1 else None
    return [] if place is None else [groups[0][place]]


def _samples(fitter: Fitter, sightings: Sequence[Sighting]) -> Samples:
    return fitter.samples(fitter.clip(varied(sightings, COMPARED_VIEWS)))
