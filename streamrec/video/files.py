"""Finds the videos and photos of a folder. What a file holds counts, and not what it is called."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import av

from streamrec.errors import StreamrecError
from streamrec.video.photos import has_photo_suffix, holds_photo
from streamrec.video.source import ANY_METADATA

# Bins, snapshots and thumbnails, which are passed over in silence. web/static/folder.js has a copy.
SYSTEM_NAME = (
    r"\..*|.*\.thm|@eaDir|@tmp|@sharebin|#recycle|#snapshot|SYNO(PHOTO|FILE|VIDEO)[_:].*",
    r"@Recycle|@Recently-Snapshot|@__thumb|@Transcode|\$RECYCLE\.BIN|RECYCLE[RD]|FOUND\.\d{3}",
    r"System Volume Information|(eh)?Thumbs\.db|desktop\.ini|lost\+found",
    r"__MACOSX|Network Trash Folder|Temporary Items|Icon\r",
)
# Folders that are likely to be the system's. A user may have made one, so they are reported.
LIKELY_SYSTEM_FOLDER = r"[@#$~].*|_.*_|LOST\.DIR|Trash|Recycle Bin"
_UNSORTED_FACES = "train"  # Frigate keeps these beside the people's folders

# FFmpeg would follow the first to other files and URLs, and draw the second as ANSI art.
_PLAYLISTS = {"concat", "dash", "hls", "image2", "imf", "mlv", "sdp", "vobsub"}
_TEXT = {"tty", "bin", "xbin", "adf", "idf"}
_FORMATS = av.formats_available - _PLAYLISTS - _TEXT - {"ico"}
_USUAL_SUFFIXES = {
    suffix
    for name in ("mov", "matroska", "avi", "mpeg", "mpegts", "asf", "flv", "dhav", "h264", "hevc")
    for suffix in av.ContainerFormat(name).extensions
}

MAX_NAMES_SHOWN = 5


def is_system_name(name: str) -> bool:
    return bool(re.fullmatch("|".join(SYSTEM_NAME), name, re.IGNORECASE | re.DOTALL))


def _is_system_folder(name: str) -> bool:
    return is_system_name(name) or bool(re.fullmatch(LIKELY_SYSTEM_FOLDER, name, re.I | re.S))


def is_person_name(folder_name: str) -> bool:
    return folder_name != _UNSORTED_FACES and not _is_system_folder(folder_name)


def is_photo(source: str) -> bool:
    """By what the file holds. One that is missing or damaged is what its suffix says."""
    if "://" in source:
        return False
    file, is_file = Path(source), os.path.isfile(source)  # noqa: PTH113 (it may be too long a name)
    if is_file and holds_photo(file):
        return True
    return has_photo_suffix(file) and not (is_file and is_video(file))


def is_video(file: Path) -> bool:
    """Whether it holds video of its own, which a playlist, a text or a song's cover does not."""
    try:
        return _has_video(file)
    except av.FFmpegError:
        return False


def _has_video(file: Path) -> bool:
    # FFmpeg checks the list before it reads a header, and guesses the same format next time.
    options = {"format_whitelist": ",".join(_FORMATS)}
    with av.open(file.absolute(), container_options=options, **ANY_METADATA) as container:
        return any(
            stream.codec_context and av.stream.Disposition.attached_pic not in stream.disposition
            for stream in container.streams.video
        )


def is_footage(file: Path) -> bool:
    """A damaged file that is named as a video or a photo counts, so that its fault is reported."""
    try:
        return is_photo(str(file)) or _has_video(file)
    except (av.InvalidDataError, av.EOFError, OSError):
        return file.suffix.lower().removeprefix(".") in _USUAL_SUFFIXES
    except av.FFmpegError:
        return False


def footage_in(
    folder: Path, is_wanted: Callable[[Path], bool] = is_footage
) -> tuple[list[Path], list[Path]]:
    """The videos and photos in a folder and below it, and all else but the system's own files."""
    footage: list[Path] = []
    skipped: list[Path] = []
    for path in _entries(folder):
        if is_system_name(path.name):
            continue
        is_folder = path.is_dir() and not path.is_symlink() and os.access(path, os.R_OK | os.X_OK)
        if is_folder and not _is_system_folder(path.name):
            found, others = footage_in(path, is_wanted)
            footage += found
            skipped += others
        else:
            (footage if path.is_file() and is_wanted(path) else skipped).append(path)
    return footage, skipped


def people_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """The sub-folders that are each one person's, and all else but hidden files."""
    if not folder.is_dir():
        raise StreamrecError(f"{folder}: there is no such folder")
    entries = [path for path in _entries(folder) if path.is_dir() or not path.name.startswith(".")]
    people = {path for path in entries if path.is_dir() and is_person_name(path.name)}
    return sorted(people), [path for path in entries if path not in people]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise StreamrecError(f"{folder}: {error.strerror}") from None


def skip_notes(paths: Sequence[Path], why: str = "no video or photo") -> list[str]:
    """One note names each folder that was left out for its name. One counts all else."""
    folders = [path for path in paths if path.is_dir() and not is_person_name(path.name)]
    names = ", ".join(dict.fromkeys(path.name for path in folders))
    notes = [f"{names}: named like a program's own folder"] if folders else []
    rest, by_suffix = [path for path in paths if path not in folders], defaultdict(list)
    for path in rest:
        by_suffix[path.suffix.lower()].append(path)
    named = [first.name for first, *_ in by_suffix.values()][:MAX_NAMES_SHOWN]
    more = f" and {len(rest) - len(named)} more" if len(rest) > len(named) else ""
    return [*notes, f"{', '.join(named)}{more}: {why}"] if rest else notes
