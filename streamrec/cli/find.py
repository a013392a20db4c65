"""`streamrec find`."""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.adapters.processes import local_workers
from streamrec.adapters.terminal import Progress, bar, note
from streamrec.cli.options import AsJson, ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.cli.visits import print_visits, with_history
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.history import Visit
    from streamrec.replay.search import Findings, Hit, Query

WIPE_LINE = "\r\x1b[K"  # on a terminal, the progress bar is where the next line goes


def find(
    sought: Annotated[
        str, typer.Argument(metavar="NAME|PHOTO", help="An enrolled name, or a photo of anyone.")
    ],
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            readable=False,
            help="Videos, photos, recordings, or folders of them. With none, the history.",
        ),
    ] = None,
    face: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The photo's Nth face from the left.")
    ] = None,
    as_json: AsJson = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    config: ConfigFile = None,
) -> None:
    """Search videos and photos, or the history, for a person."""
    from streamrec.enrolment.choosing import UnclearFace
    from streamrec.replay.search import files_in, query_for
    from streamrec.video.files import skip_notes

    files, others = files_in(paths) if paths else ([], [])
    try:
        query = query_for(sought, configured(config, gallery, recogniser), face)
    except UnclearFace as error:
        raise StreamrecError(f"{error} Choose with --face N.") from None
    if not paths:
        print_visits(_visits_showing(query), as_json)
        return
    for text in skip_notes(others):
        note(f"skipped {text}")
    hits = problems = 0
    with bar("Searching") as progress:
        for findings in _searched(query, files, progress):
            for problem in findings.problems:
                note(f"skipped {problem}")
            for hit in findings.hits:
                line = json.dumps(asdict(hit), ensure_ascii=False) if as_json else _line(hit)
                print(WIPE_LINE * sys.stdout.isatty() + line, flush=True)
            hits, problems = hits + len(findings.hits), problems + len(findings.problems)
    if problems == len(files) and not hits:
        raise StreamrecError("no file could be read")
    if not as_json:
        note(f"hits: {hits}; files searched: {len(files) - problems} of {len(files) + len(others)}")


def _visits_showing(query: "Query") -> list["Visit"]:
    """Whatever verdict they got, oldest first."""
    from streamrec import recognisers
    from streamrec.history import Filter
    from streamrec.people.faces import FaceSearch

    config = with_history(query.config, Filter())
    own = [model for p in query.people if p.name == query.name for model in p.models]
    rivals = own[1:] + [p.models[0] for p in query.people if p.name != query.name]
    limit = recognisers.method(config).threshold
    return FaceSearch(config).showing(own[:1], Filter(), limit, rivals)[::-1]


def _searched(query: "Query", files: list[Path], progress: Progress) -> Iterator["Findings"]:
    from streamrec.replay.search import in_batches, search

    batches = in_batches(files)
    if len(batches) == 1:
        yield search(query, files, progress)
        return
    progress(done := 0, len(files))
    with local_workers() as spread:
        for batch, findings in zip(batches, spread(partial(search, query), batches), strict=True):
            progress(done := done + len(batch), len(files))
            yield findings


def _line(hit: "Hit") -> str:
    from streamrec.replay.expectation import MIN_UNIX_TIME_S

    def shown(seconds: float) -> str:
        if seconds >= MIN_UNIX_TIME_S:
            return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
        return str(timedelta(seconds=int(seconds)))

    when = f"  {shown(hit.start)} to {shown(hit.end)}" if hit.end else ""
    return f"{hit.file}{when}  distance {hit.distance:.2f}"
