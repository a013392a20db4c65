"""Chooses the person's face in each source that shows several.

It is the face that the user chose; or else the one that matches the person's stored views, or
their other sources; or else the main face. If none of these settles it, the user is asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from streamrec.enrolment import likeness
from streamrec.enrolment.faces import FoundFace
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter

MAIN_DOMINANCE = 16.0  # the others are four times as far away. With less, any may be the one meant.


@dataclass(slots=True, eq=False)
class Source:
    """One video, photo or visit."""

    label: str
    faces: list[FoundFace]  # from left to right
    folder: str = ""  # in which it was found; then the enrolment can do without it
    chosen: int | None = None  # the place of the person's face

    def __post_init__(self) -> None:
        if len(self.faces) == 1:
            self.choose_main()

    @property
    def clip(self) -> Clip:
        assert self.chosen is not None
        return self.faces[self.chosen].clip

    def choose(self, number: int) -> None:
        if number > len(self.faces):
            raise UnclearFace([self], f"it has no face number {number}, only {self._places()}.")
        self.chosen = number - 1

    def choose_main(self, dominance: float = MAIN_DOMINANCE) -> None:
        self.chosen = next((n for n, f in enumerate(self.faces) if f.dominance >= dominance), None)

    def question(self) -> str:
        if len(self.faces) == 1:
            return f"its largest face is too unclear. Is the other meant? ({self._places()})"
        return f"which of its {len(self.faces)} faces is meant? ({self._places()})"

    def choice(self) -> str:
        assert self.chosen is not None
        x, y, *_ = self.faces[self.chosen].box
        return f"{self.label}: took face {self.chosen + 1} of {len(self.faces)}, at x={x} y={y}."

    def _places(self) -> str:
        faces = enumerate(self.faces, 1)
        return ", ".join(f"{n} at x={face.box[0]} y={face.box[1]}" for n, face in faces)


class UnclearFace(StreamrecError):
    """In each of these sources, several faces could be the one to enrol."""

    def __init__(self, sources: Sequence[Source], problem: str = "") -> None:
        super().__init__(f"{sources[0].label}: {problem or sources[0].question()}")
        self.sources = sources


def unsettled(sources: Sequence[Source]) -> list[Source]:
    return [source for source in sources if source.chosen is None]


def clips_of(sources: Sequence[Source]) -> list[Clip]:
    return [source.clip for source in sources if source.chosen is not None]


def choose_faces(
    fitter: Fitter, sources: Sequence[Source], stored: Sequence[Clip], dominance: float
) -> None:
    """Sets `chosen` where it can. `stored` are the clips that the person has."""
    samples = {source: [face.sample for face in source.faces] for source in unsettled(sources)}
    if not samples:
        return
    # What the person looks like, by the best evidence that there is.
    known = (
        stored
        or likeness.of_one_person(fitter, clips_of(sources))
        or _face_in_all(fitter, *samples.values())
    )
    for source in samples:
        source.choose_main(dominance)
    known = known or likeness.of_one_person(fitter, clips_of(sources))
    for source, faces in samples.items():
        if (place := likeness.pick(fitter, faces, known)) is not None:
            source.chosen = place


def _face_in_all(fitter: Fitter, first: list[Clip], *others: list[Clip]) -> list[Clip]:
    """The only face of the first group that recurs, if it does so in all the others."""
    seen = [[likeness.pick(fitter, faces, [f]) is not None for faces in others] for f in first]
    recurring = [place for place, found in enumerate(seen) if any(found)]
    return [first[recurring[0]]] if len(recurring) == 1 and all(seen[recurring[0]]) else []
