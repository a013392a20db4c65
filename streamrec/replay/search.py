"""Searches videos, photos and recordings for one person.

Each file goes through the daemon's own stages, so a face is a hit exactly when the daemon would
have named it. A name is sought with the whole gallery in the matcher, since other people and
negative examples keep a look-alike from getting it. A photo's face is a gallery of one.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from streamrec import recognisers
from streamrec.adapters.terminal import Progress, unreported
from streamrec.config import Config
from streamrec.config.values import clean_name
from streamrec.enrolment.request import EnrolRequest
from streamrec.enrolment.sources import Sources
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.gallery.watcher import load_people
from streamrec.pipeline import shared_factory
from streamrec.pipeline.identification import identify
from streamrec.protocol.events import Identified, Left, Report, Score, Unknown
from streamrec.replay.archive import playable_in, source_of
from streamrec.replay.player import ReplayJob, play
from streamrec.stages.decision import Enrolled
from streamrec.stages.matcher import Matcher
from streamrec.video.files import is_photo
from streamrec.video.photos import read_photo

JOIN_S = 2.0  # two sightings with a shorter gap between them are one hit
PHOTOS_PER_BATCH = 8  # sending a large gallery to a worker takes longer than searching one photo


@dataclass(frozen=True, slots=True)
class Query:
    name: str
    people: tuple[Enrolled, ...]
    config: Config


@dataclass(frozen=True, slots=True)
class Hit:
    """Times are seconds into a video, 0 in a photo, and Unix times in a recording."""

    file: str
    start: float
    end: float
    distance: float  # the smallest


@dataclass(slots=True)
class Findings:
    hits: list[Hit] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # one for each file not read to its end


def query_for(sought: str, config: Config, face: int | None = None) -> Query:
    """`sought` is the path of a photo or a video, or else an enrolled name."""
    # A camera's zones and masks would hide part of its files, and a face on a screen is a hit too.
    config = config.model_copy(update={"cameras": {}, "liveness": False, "bodies": False})
    recognisers.require(config)
    if os.path.isfile(sought):  # noqa: PTH113 (a name may be too long for a path)
        sources = Sources(shared_factory(config), EnrolRequest(face=face))
        sources.add(sought)
        models = sources.fitter.fit(sources.choose()).models
        return Query("sought", (Enrolled(1, "sought", models),), config)
    with Gallery(config.gallery, missing_ok=is_photo(sought)) as gallery:
        if is_photo(sought) and gallery.find(sought) is None:
            raise StreamrecError(f"{sought}: there is no such photo")
        gallery.person(sought)
    if face:
        raise StreamrecError("--face chooses among the faces of a photo. Leave it out with a name.")
    return Query(clean_name(sought), tuple(load_people(config)), config)


def files_in(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Each file to search, once and in the order given; and the other files of the folders."""
    files: dict[Path, Path] = {}
    others: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise StreamrecError(f"{path}: there is no such file or folder")
        playable, rest = playable_in(path) if path.is_dir() else ([path], [])
        for file in playable:
            files.setdefault(file.resolve(), file)
        others |= {file.parent.resolve() / file.name: file for file in rest}
    if not files:
        raise StreamrecError(f"{paths[0]}: holds no video, photo or recording")
    return [*files.values()], [file for key, file in others.items() if key not in files]


def in_batches(files: Iterable[Path]) -> list[list[Path]]:
    """A video is a batch of its own."""
    batches: list[list[Path]] = []
    room = 0
    for file in files:
        if is_photo(str(file)) and room:
            batches[-1].append(file)
            room -= 1
        else:
            batches.append([file])
            room = PHOTOS_PER_BATCH - 1 if is_photo(str(file)) else 0
    return batches


def search(query: Query, files: Sequence[Path], progress: Progress = unreported) -> Findings:
    """What was found before the damage in a file is kept."""
    matcher = shared_factory(query.config).matcher("", query.people)
    findings = Findings()
    for file in files:
        hits: list[Hit] = []
        try:
            for hit in _hits_in(file, query, matcher, progress):
                hits.append(hit)
        except StreamrecError as error:
            findings.problems.append(str(error))
        except OSError as error:
            findings.problems.append(f"{file}: {error.strerror}")
        findings.hits += joined(hits)
    return findings


def _hits_in(file: Path, query: Query, matcher: Matcher, progress: Progress) -> Iterator[Hit]:
    if is_photo(str(file)):
        for face in identify(shared_factory(query.config), matcher, read_photo(file)):
            if face.name == query.name and face.distance is not None:
                yield Hit(str(file), 0.0, 0.0, face.distance)
    else:
        job = ReplayJob(source_of(str(file), query.config), query.config, query.people)
        yield from sightings(query.name, str(file), play(job, progress))


def sightings(name: str, file: str, reports: Iterable[Report]) -> Iterator[Hit]:
    """The tracks that ended with this name. One that lost it again was a mistake."""
    closest: dict[str, float] = {}
    for report in reports:
        match report:
            case Identified() if report.name == name:
                closest[report.track] = report.distance
            case Identified() | Unknown():
                closest.pop(report.track, None)
            case Score(track=track, candidates=(best, *_)) if best.name == name:
                if track in closest:
                    closest[track] = min(closest[track], best.distance)
            case Left(first_seen=float(start), last_seen=float(end)) if report.track in closest:
                yield Hit(file, start, end, closest.pop(report.track))


def joined(hits: Iterable[Hit]) -> list[Hit]:
    """Of one file, in the order of time."""
    whole: list[Hit] = []
    for hit in sorted(hits, key=lambda hit: hit.start):
        if whole and hit.start - whole[-1].end < JOIN_S:
            last = whole.pop()
            hit = replace(
                last, end=max(last.end, hit.end), distance=min(last.distance, hit.distance)
            )
        whole.append(hit)
    return whole
