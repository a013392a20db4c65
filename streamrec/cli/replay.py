"""`streamrec replay`."""

import json
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamrec.cli.fleet import RayAddress, on_ray, with_ray
from streamrec.cli.notes import note
from streamrec.cli.options import ConfigFile, GalleryFile, RecogniserChoice, configured
from streamrec.cli.progress import bar

if TYPE_CHECKING:
    from streamrec.replay.player import Job

Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="Videos, photos, recordings, or folders of them."),
]


def replay(
    sources: Sources,
    camera: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="As this camera of the config, with its zones and masks."
        ),
    ] = None,
    realtime: Annotated[
        bool, typer.Option("--realtime", help="At the source's own pace, not as fast as possible.")
    ] = False,
    publish: Annotated[
        bool, typer.Option("--publish", help="Wait for a subscriber, and publish as the daemon.")
    ] = False,
    expect: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fail unless the events are as in this file."),
    ] = None,
    annotate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a video with boxes and names.")
    ] = None,
    scores: Annotated[bool, typer.Option("--scores", help="Also print every refit.")] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    ray: RayAddress = None,
    config: ConfigFile = None,
) -> None:
    """Print the events of videos and recordings, as JSON lines."""
    from streamrec.protocol.codec import as_dict
    from streamrec.protocol.events import Event, Score
    from streamrec.replay import player
    from streamrec.replay.archive import gather
    from streamrec.replay.expectation import Expectation
    from streamrec.replay.playout import playing_out

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that open tracks are ended
    settings = with_ray(configured(config, gallery, recogniser), ray)
    expectation, events = Expectation(expect) if expect else None, []
    archive = gather(sources, settings, camera)
    jobs = player.prepare(archive.sources, settings)
    files = [] if annotate else _files(jobs)
    output = sys.stdout  # which joining Ray replaces
    with (
        on_ray(settings, files) or nullcontext() as spread,
        playing_out(settings, realtime, publish, note) as playout,
        bar("Replaying", shown=bool(annotate) or not output.isatty()) as show,
    ):

        def progress(done: float, total: float | None) -> None:
            show(done, total)
            playout.attend()

        runs = (
            [player.annotated(jobs, annotate, progress)]
            if annotate
            else player.replay(jobs, spread, progress)
        )
        for text in archive.notes:
            note(text)
        for report in (report for run in runs for report in playout.give(run)):
            if isinstance(report, Event) or (scores and isinstance(report, Score)):
                print(json.dumps(as_dict(report), ensure_ascii=False), file=output, flush=True)
            if expectation and isinstance(report, Event):
                events.append(as_dict(report))
    if expectation:
        note(expectation.verify(archive.sources, events))


def _files(jobs: list["Job"]) -> list[Path]:
    """None if a source is a live camera, whose events could not wait for its end."""
    from streamrec.replay.archive import Footage

    sources = [job.source for job in jobs]
    paths = [Path(s.camera.source) if isinstance(s, Footage) else s.path for s in sources]
    return paths if all(path.is_file() for path in paths) else []
