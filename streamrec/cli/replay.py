"""`streamrec record` and `replay`."""

import json
import math
import signal
import sys
import time
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from streamrec.adapters.terminal import bar, note
from streamrec.cli.options import (
    ConfigFile,
    GalleryFile,
    RayAddress,
    RecogniserChoice,
    Types,
    configured,
    on_ray,
)
from streamrec.errors import StreamrecError

MIN_LIMIT_BYTES = 10_000

Sources = Annotated[
    list[str],
    typer.Argument(
        metavar="SOURCE",
        help="Videos, photos, recordings, folders of them, or - for standard input.",
    ),
]


def record(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new file, such as door.mcap.")],
    max_size: Annotated[
        str, typer.Option(metavar="SIZE", help="Stop before the file grows larger.")
    ] = "1GB",
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    config: ConfigFile = None,
) -> None:
    """Record a daemon's crops, models and events for `replay`.

    It waits for a daemon that is not running yet, and stops at Ctrl-C or SIGTERM. The file holds
    the face of everyone who was in view, strangers too.
    """
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signals.append(received))

    from streamrec.replay.recording import LimitReached, Recorder, TapReader

    settings, limit = configured(config), _bytes(max_size)
    end = time.monotonic() + (math.inf if seconds is None else seconds)
    with (
        closing(TapReader(settings)) as listener,
        Recorder(file, settings.recogniser, limit) as recorder,
    ):
        note(f"waiting for a daemon on {settings.events}")
        try:
            listener.record(recorder, lambda: bool(signals) or time.monotonic() >= end)
        except LimitReached:
            note(f"stopped at the size limit of {max_size}")
    note(f"wrote {file.stat().st_size:,} bytes to {file}")


def _bytes(size: str) -> int:
    from pydantic import ByteSize, TypeAdapter

    try:
        if (count := TypeAdapter(ByteSize).validate_python(size)) >= MIN_LIMIT_BYTES:
            return count
    except ValueError:
        pass
    raise StreamrecError(f'--max-size: expected 10kB or more, as in 500MB or 2GB, not "{size}"')


def replay(
    context: typer.Context,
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
    as_recorded: Annotated[
        bool,
        typer.Option("--as-recorded", help="A recording's own events, with no gallery or models."),
    ] = False,
    types: Types = None,
    scores: Annotated[bool, typer.Option("--scores", help="Also print every refit.")] = False,
    gallery: GalleryFile = None,
    recogniser: RecogniserChoice = None,
    ray: RayAddress = None,
    config: ConfigFile = None,
) -> None:
    """Print the events of videos and recordings, as JSON lines."""
    from streamrec.client.subscriber import EVENT_TYPES, require_types
    from streamrec.protocol.codec import as_dict
    from streamrec.replay import player
    from streamrec.replay.archive import gather, path_of, with_standard_input
    from streamrec.replay.expectation import Expectation

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that open tracks are ended
    settings = configured(config, gallery, recogniser, ray)
    expectation, events = Expectation(expect) if expect else None, []
    shown = {*(types or [*EVENT_TYPES, "spoof"]), *(["score"] if scores else [])}
    require_types(shown)
    if as_recorded and (annotate or scores):
        raise StreamrecError("--as-recorded computes nothing. Leave out --annotate and --scores.")
    given = context.with_resource(with_standard_input(sources))
    archive = gather(given, settings, camera)
    recorded = player.as_recorded(archive.sources) if as_recorded else []
    jobs = [] if as_recorded else player.prepare(archive.sources, settings)
    if jobs and not jobs[0].people:
        archive.notes.append(f"nobody is enrolled in {settings.gallery}, so nobody is named")
    paths = [path_of(source) for source in archive.sources]
    piped = {Path(copy) for source, copy in zip(sources, given, strict=True) if source == "-"}
    # A live camera's events could not wait for its end.
    here = annotate or as_recorded or piped or None in paths
    files = [] if here else [path for path in paths if path]
    output = sys.stdout  # which joining Ray replaces
    with (
        on_ray(settings, files) or nullcontext() as spread,
        player.playing_out(settings, realtime, publish) as playout,
        bar("Replaying", shown=bool(annotate) or not output.isatty()) as show,
    ):

        def progress(done: float, total: float | None) -> None:
            show(done, total)
            playout.serve_subscribers()

        runs = recorded or (
            [player.annotated(jobs, annotate, progress)]
            if annotate
            else player.replay(jobs, spread, progress)
        )
        note(*archive.notes)
        for path, run in zip(paths, runs, strict=True):
            origin = {"file": "-" if path in piped else str(path.absolute())} if path else {}
            for report in playout.give(run):
                if report.type in shown:
                    line = json.dumps(as_dict(report) | origin, ensure_ascii=False)
                    print(line, file=output, flush=True)
                if expectation and report.type in expectation.types:
                    events.append(as_dict(report))
    if expectation:
        note(expectation.verify(archive.sources, events))
