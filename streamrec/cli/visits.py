"""The commands that look into the history: `visits` and `strangers`."""

import csv
import json
import shlex
import signal
import sys
import time
from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import datetime
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamrec.adapters.terminal import aligned, counted, inert, note
from streamrec.cli.options import ConfigFile, GalleryFile, configured
from streamrec.errors import StreamrecError

if TYPE_CHECKING:
    from streamrec.config import Config
    from streamrec.history import Attendance, Filter, Visit

TIMES = "start", "end", "first_seen", "last_seen"


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


Since = Annotated[str | None, _option("--since", "TIME", "As in 2h, yesterday, 18:30 or a date.")]
Until = Annotated[str | None, _option("--until", "TIME", "Only what began before this.")]
Day = Annotated[str | None, _option("--day", "DAY", "As in today, monday or 2027-01-31.")]
Cameras = Annotated[list[str] | None, _option("--camera", "NAME", "Only this camera.")]
Limit = Annotated[str | None, _option("--limit", "N", "Only the latest N.")]
AsLines = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV, with local times.")]


def visits(
    since: Since = None,
    until: Until = None,
    day: Day = None,
    name: Annotated[list[str] | None, _option("--name", "NAME", "Only this person.")] = None,
    stranger: Annotated[list[str] | None, _option("--stranger", "N", "Only this one.")] = None,
    camera: Cameras = None,
    verdict: Annotated[
        list[str] | None,
        _option("--verdict", "WORD", "identified, unknown, unsure, faceless or spoof."),
    ] = None,
    limit: Limit = None,
    daily: Annotated[
        bool, typer.Option("--daily", help="Each person's ins, outs and hours each day.")
    ] = False,
    pictures: Annotated[
        Path | None, _option("--pictures", "FOLDER", "Also save each face and snapshot there.")
    ] = None,
    as_json: AsLines = False,
    as_csv: AsCsv = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """List who came, oldest first. Needs `history` in the config.

    Times are local. --name, --stranger, --camera and --verdict may be repeated.
    """
    from streamrec.history import History, ask

    wanted = _filter(
        since=since,
        until=until,
        day=day,
        name=name,
        stranger=stranger,
        camera=camera,
        verdict=verdict,
        limit=limit,
    )
    settings = with_history(configured(config, gallery), wanted)
    found = [] if daily and not pictures else ask(settings, History.listed, wanted)[::-1]
    if wanted.name:
        _note_typos("--name", wanted.name, ask(settings, History.names))
    _note_typos("--camera", wanted.camera, settings.cameras)
    if pictures:
        _save_pictures(settings, found, pictures)
    if daily:
        _print_sheet(ask(settings, History.attendance, wanted), as_json, as_csv)
        if wanted.since and wanted.since < (kept := ask(settings, History.state, "kept since")):
            note(f"the history holds nothing from before {_cell('start', kept)}.")
    else:
        print_visits(found, as_json, as_csv)


def _print_sheet(sheet: Sequence["Attendance"], as_json: bool, as_csv: bool) -> None:
    from streamrec.history import Attendance, attendance

    if as_json:
        _print(Attendance, sheet, as_json, as_csv)
    elif as_csv:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        print(attendance.as_csv(sheet), end="")
    else:
        keys = ["day", "name", "first_seen", "last_seen", "visits"]
        if any(row.hours is not None or row.ins or row.outs for row in sheet):
            keys += ["ins", "outs", "hours"]
        # The day has a column of its own.
        texts = (
            t | {key: t.get(key, "")[11:] for key in TIMES} for t in map(attendance.as_text, sheet)
        )
        keys += ["flags"] * any(row.flags for row in sheet)
        rows = [[text[key] for key in keys] for text in texts]
        _print_table([key.replace("_", " ") for key in keys], rows)


def print_visits(found: Sequence["Visit"], as_json: bool, as_csv: bool = False) -> None:
    from streamrec.history import Visit

    if as_json or as_csv:
        _print(Visit, found, as_json, as_csv)
    else:
        went = ["went"] * any(visit.direction for visit in found)
        headings = "visit", "start", "seconds", "camera", "who", *went
        _print_table(headings, [_summary(visit)[: len(headings)] for visit in found])


def strangers(
    since: Since = None,
    until: Until = None,
    day: Day = None,
    camera: Cameras = None,
    limit: Limit = None,
    erase: Annotated[
        str | None, _option("--erase", "N", "Erase this stranger, with their visits and pictures.")
    ] = None,
    as_json: AsLines = False,
    as_csv: AsCsv = False,
    gallery: GalleryFile = None,
    config: ConfigFile = None,
) -> None:
    """List the faces that came but are not enrolled, the latest last.

    `streamrec enroll NAME --stranger N` gives one of them a name.
    """
    from streamrec import people
    from streamrec.history import History, Stranger, ask
    from streamrec.history.filters import parse_number

    wanted = _filter(since=since, until=until, day=day, camera=camera, limit=limit)
    settings = with_history(configured(config, gallery), wanted)
    if erase is None:
        found = ask(settings, History.strangers, wanted)
        _print(Stranger, found[::-1], as_json, as_csv)
        if not (as_json or as_csv):
            for stranger, match in reversed(people.suggestions(settings, found).items()):
                how = shlex.join(["streamrec", "enroll", match.name, "--stranger", str(stranger)])
                note(f"stranger {stranger} may be {match.name}. If so, run: {how}")
        return
    if wanted != _filter():
        raise StreamrecError("--erase takes all of a stranger's visits, so give it no filter")
    done = people.erase_stranger(settings, parse_number(erase))
    print(f"Erased stranger {erase}, with {counted(done.visits, 'visit')}.")
    note(*done.notes)


def _filter(**options: str | list[str] | None) -> "Filter":
    from streamrec.history import Filter

    given = {key: [text] if isinstance(text, str) else text or [] for key, text in options.items()}
    try:
        return Filter.parse((key, text) for key, texts in given.items() for text in texts)
    except StreamrecError as error:
        raise StreamrecError(f"--{error}") from None


def with_history(settings: "Config", wanted: "Filter") -> "Config":
    """With a note wherever an empty list would not mean that nobody came."""
    from streamrec.history import History, ask
    from streamrec.history.access import NoHistory, every_history

    if not (found := every_history(settings)):
        raise NoHistory
    if not found[0].history:
        note("the history is off, so these are only the latest visits, from the daemon's memory.")
    elif not settings.history and settings.model_fields_set - {"gallery"}:
        expires = ask(found[0], History.state, "keep")
        fate = "" if expires else ", and none expire. Delete it, or turn it on once"
        note(f"the history is off, so {settings.history_path} gets no new visits{fate}.")
    if wanted.since and wanted.since > time.time():
        note(f"{_cell('start', wanted.since)} is still to come. A time with no day is today's.")
    return found[0]


def _note_typos(option: str, given: Sequence[str], known: Collection[str]) -> None:
    """No error, since a program may well ask for someone who has been forgotten."""
    spellings = {text.casefold(): text for text in known}
    for text in given:
        if text not in known and (close := get_close_matches(text.casefold(), spellings, n=1)):
            note(f'{option}: did you mean "{spellings[close[0]]}", not "{text}"?')


def _save_pictures(settings: "Config", found: Sequence["Visit"], folder: Path) -> None:
    from streamrec.history import History, ask

    folder.mkdir(0o700, parents=True, exist_ok=True)
    for visit in found:
        for kind in "face", "snapshot":
            if jpeg := ask(settings, History.picture, kind, visit.visit_key):
                (file := folder / f"visit-{visit.id}-{kind}.jpg").touch(0o600)
                file.write_bytes(jpeg)


def _print(kind: type[Any], records: Sequence[Any], as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise StreamrecError("choose one of --json and --csv")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    keys = [field.name for field in fields(kind)]
    if as_json:
        for record in records:
            print(json.dumps({key: getattr(record, key) for key in keys}, ensure_ascii=False))
        return
    rows = [[_cell(key, getattr(record, key)) for key in keys] for record in records]
    if as_csv:
        csv.writer(sys.stdout, lineterminator="\n").writerows(
            [keys, *(map(inert, r) for r in rows)]
        )
    else:
        _print_table([key.replace("_", " ") for key in keys], rows)


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    print(aligned([[text.upper() for text in headings], *rows]) if rows else "Nothing found.")


def _summary(visit: "Visit") -> tuple[str, ...]:
    seconds = "in view" if visit.end is None else f"{visit.end - visit.start:.0f}"
    who = visit.name or (f"stranger {visit.stranger}" if visit.stranger else f"({visit.verdict})")
    start, way = _cell("start", visit.start), visit.direction or ""
    return str(visit.id), start, seconds, visit.camera, who, way


def _cell(key: str, value: Any) -> str:
    if value is None:
        return ""
    if key in TIMES:
        return datetime.fromtimestamp(value).isoformat(" ", "seconds")
    return f"{value:.3f}" if isinstance(value, float) else str(value)
