"""Compares the faces that are to be imported with those that are enrolled."""

from functools import cached_property

from streamrec import recognisers
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery
from streamrec.gallery.enrol import known_as
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import everyone_in
from streamrec.stages.decision import Enrolled, People


class ImportCheck:
    """Keeps one face to a name and one name to a face. Needs models only once it compares."""

    def __init__(self, target: Gallery, fitter: Fitter) -> None:
        self._target, self._fitter = target, fitter

    def compare(self, name: str, clips: list[Clip], namesake: int | None) -> None:
        """Raises if the face has another name, or is unlike the person `namesake`."""
        fitter, (entries, people) = self._fitter, self._enrolled
        model, threshold = fitter.fit(clips).models[0], fitter.method.threshold
        if (other := known_as(people, fitter.method, model)) not in (None, name):
            raise _refusal(
                f'the face of "{name}" is already enrolled as "{other}"',
                f'Import them alone with --as "{other}"',
                "if it is someone else",
            )
        if namesake in entries:
            known = entries[namesake].models[0]
            if fitter.method.metric.compare(model, known).distance > threshold:
                raise _refusal(
                    f'"{name}" is already enrolled, with what looks like another face',
                    "Import them alone with --as NEW_NAME",
                    "if it is the same person",
                )

    @cached_property
    def _enrolled(self) -> tuple[dict[int | None, Enrolled], People]:
        try:
            recognisers.require(self._fitter.recogniser.config)
        except StreamrecError as error:
            raise StreamrecError(f"{error} With --force, faces are not compared.") from None
        entries = everyone_in(self._target, self._fitter)
        people = People(self._fitter.method.metric, entries)
        return {entry.person: entry for entry in entries}, people


def _refusal(problem: str, remedy: str, otherwise: str) -> StreamrecError:
    return StreamrecError(f"{problem}, so nobody was imported. {remedy}, or --force {otherwise}.")
