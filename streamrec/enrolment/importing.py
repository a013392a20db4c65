"""Imports people from another gallery, and keeps one face to a name and one name to a face."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from streamrec import recognisers
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Config
from streamrec.enrolment import likeness
from streamrec.enrolment.apply import KnownFaces
from streamrec.errors import StreamrecError
from streamrec.gallery import Clip, Gallery, positives, transfer
from streamrec.gallery.fit import Fitter


def import_(
    config: Config,
    file: Path,
    names: Sequence[str] = (),
    rename: str | None = None,
    force: bool = False,
    progress: Progress = unreported,
) -> transfer.Transfer:
    @cache
    def known_faces() -> KnownFaces:
        """The models are needed only once faces are compared."""
        try:
            recognisers.require(config)
        except StreamrecError as error:
            raise StreamrecError(f"{error} With --force, faces are not compared.") from None
        return KnownFaces(Fitter(recognisers.Recogniser(config)))

    def check(gallery: Gallery, name: str, face: list[Clip], namesake: int | None) -> None:
        known = known_faces()
        known.catch_up(gallery)
        other = known.name_of(known.fitter.fit(face).models[0])
        if other not in (None, name):
            raise StreamrecError(
                f'the face of "{name}" is already enrolled as "{other}", so nobody was imported. '
                f'Import them alone with --as "{other}", or --force if it is someone else.'
            )
        own = positives(gallery.clips(namesake))
        if own and not likeness.same(known.fitter, face, own):
            raise StreamrecError(
                f'"{name}" is already enrolled, with what looks like another face, so nobody was '
                "imported. Import them alone with --as NEW_NAME, or --force if it is one person."
            )

    return transfer.import_(config, file, names, rename, None if force else check, progress)
