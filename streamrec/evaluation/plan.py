"""Which clips are enrolled and which are probes: from folders, or from lists of clips."""

import csv
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

from charset_normalizer import from_path

from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.video import files

MAX_LINE_CHARS = 1000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the last is that of Excel's plain CSV
FILE_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,3}\b")
SEPARATORS = "\t,;|"
# The words by which a heading's columns are known, the surest first.
PATH_WORDS = "path", "file", "filename", "clip", "video", "photo", "image", "gallery", "probe"
PERSON_WORDS = "person", "name", "identity", "subject", "label", "who"


@dataclass(frozen=True, slots=True)
class Labelled:
    """A video or photo of one person."""

    person: str
    path: Path


@dataclass(frozen=True, slots=True)
class Plan:
    gallery: tuple[Labelled, ...]
    probes: tuple[Labelled, ...]
    skipped: tuple[str, ...] = field(default=(), compare=False)  # notes on a folder's other files

    @property
    def nameable(self) -> frozenset[Labelled]:
        """The probes whose person is enrolled, from other clips. The rest are only strangers."""
        people = {clip.person for clip in self.gallery}
        enrolled = {clip.path.resolve() for clip in self.gallery}
        return frozenset(
            clip
            for clip in self.probes
            if clip.person in people and clip.path.resolve() not in enrolled
        )


def first_clips(folder: Path) -> Plan:
    """Of a folder laid out as <person>/<clip>: each person's first clip is enrolled.

    The probes are their other clips, or else that one.
    """
    folders, loose = files.people_in(folder)
    people: dict[str, list[Labelled]] = {}
    strays: list[Path] = []
    for own in folders:
        footage, others = files.footage_in(own.absolute())
        strays += others
        for path in footage:
            person = clean_name(own.name)
            people.setdefault(person, []).append(Labelled(person, path))
    if not people:
        raise StreamrecError(f"{folder}: expected a folder per person, with their videos or photos")
    probes = (clip for clips in people.values() for clip in clips[1:] or clips)
    notes = files.skip_notes(loose, "no person's sub-folder") + files.skip_notes(strays)
    return Plan(tuple(clips[0] for clips in people.values()), tuple(probes), tuple(notes))


@dataclass(frozen=True, slots=True)
class _Heading:
    separator: str
    path: int  # the number of its column
    person: int | None

    def read(self, line: str) -> tuple[str, str]:
        cells = dict(enumerate(_cells(line, self.separator)))
        return cells.get(self.path, ""), "" if self.person is None else cells.get(self.person, "")


def read_list(file: Path, folder: Path | None = None) -> tuple[Labelled, ...]:
    """Each line is a path and perhaps a person. Paths start at `folder`, the list or here."""
    starts = [start for start in (folder, file.parent, Path()) if start]
    # A list of paths looks odd as prose, so no encoding is rejected for looking odd.
    text = from_path(file, cp_isolation=ENCODINGS, threshold=99, preemptive_behaviour=False).best()
    lines = [line.strip(" \xa0") for line in str(text).splitlines()]
    if text is None or any(len(line) > MAX_LINE_CHARS or "\0" in line for line in lines):
        raise StreamrecError(f"{file}: expected a text file with one path on each line")
    heading, body = _find_heading(lines, starts)
    clips: list[Labelled] = []
    for number, line in enumerate(lines[body:], body + 1):
        if clip := _clip(line, starts, heading):
            clips.append(clip)
        elif not re.fullmatch(rf'#.*|"?sep=.\W*|[\s"{SEPARATORS}]*', line, re.IGNORECASE):
            written = (heading and heading.read(line)[0]) or line
            raise StreamrecError(f"{file}: line {number}: there is no such file: {written}")
    if not clips:
        raise StreamrecError(f"{file}: lists no clip")
    return tuple(dict.fromkeys(clips))


def _find_heading(lines: Sequence[str], starts: Sequence[Path]) -> tuple[_Heading | None, int]:
    """The last heading before the first clip, and the number of lines up to it, titles included."""
    found: tuple[_Heading | None, int] = None, 0
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            continue
        if _clip(line, starts, found[0]) or FILE_SUFFIX.search(line):
            break
        if heading := _heading(line):
            found = heading, number
    return found


def _heading(line: str) -> _Heading | None:
    separator = max(SEPARATORS, key=line.count)
    if separator not in line:
        separator = " " if _column(line.split(), PERSON_WORDS) is not None else separator
    cells = _cells(line, separator)
    if (path := _column(cells, PATH_WORDS)) is None:
        return None
    person = _column([*cells[:path], "", *cells[path + 1 :]], PERSON_WORDS)
    if person is None and len(named := [n for n, cell in enumerate(cells) if cell]) == 2:
        person = next(n for n in named if n != path)
    return _Heading(separator, path, person)


def _column(cells: Sequence[str], words: Sequence[str]) -> int | None:
    split = [re.findall(r"[a-z]+", cell.lower()) for cell in cells]
    return next((n for word in words for n, cell in enumerate(split) if word in cell), None)


def _clip(line: str, starts: Sequence[Path], heading: _Heading | None) -> Labelled | None:
    """A path may hold any separator, so the right reading is the one that names a file."""
    for written, person in _readings(line, heading):
        forward, person = written.replace("\\", "/"), person.replace("\xa0", " ")
        # macOS writes an accent apart from its letter, and other systems write the two as one.
        for spelling in dict.fromkeys(
            [written, normalize("NFC", forward), normalize("NFD", forward)]
        ):
            for start in starts:
                # Unlike Path's methods, these neither follow links nor raise on an odd name.
                path = os.path.abspath(start / os.path.expanduser(spelling))  # noqa: PTH100, PTH111
                if os.path.isfile(path):  # noqa: PTH113
                    return Labelled(clean_name(person or Path(path).parent.name), Path(path))
    return None


def _readings(line: str, heading: _Heading | None) -> Iterator[tuple[str, str]]:
    """Each way to take the line as a path and a person."""
    if heading and heading.separator != " " and heading.separator in line:
        yield heading.read(line)
    yield line.strip(), ""
    pairs = [(*_cells(line.strip(), separator), "", "")[:2] for separator in SEPARATORS]
    spaces = (place for place, character in enumerate(line) if character == " ")
    pairs += [(line[:place].strip(' "'), line[place:].strip(' "')) for place in spaces]
    yield from ((path, person) for path, person in pairs)
    if not line.startswith("#"):
        yield from ((path, person) for person, path in pairs)


def _cells(line: str, separator: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    ]
