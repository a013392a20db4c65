"""Reads photos as their tags say, in less than 1 GB."""

import io
import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np

from streamrec.errors import StreamrecError
from streamrec.video.pictures import StillPicture

if TYPE_CHECKING:
    from PIL.Image import Image as Photo

# Only a plain JPEG can be shrunk while it is decoded. The rest take 4 to 16 bytes a pixel.
MAX_MEGAPIXELS = {
    "JPEG": 210,
    "PNG": 130,
    "progressive JPEG": 110,
    "HEIF": 110,
    "TIFF": 110,
    "BMP": 110,
    "PPM": 110,
    "AVIF": 52,
}
OTHER_MAX_MEGAPIXELS = 40
KEPT_PIXELS = 25_000_000  # a larger photo is shrunk
STRIP_ROWS = 64  # of the shrunk photo, that are converted at a time
MIN_MJPEG_FRAMES = 3  # a phone may put the unedited picture after a photo

# PostScript, which Pillow would hand to an interpreter; icons; and what it cannot decode.
NOT_PHOTOS = {"EPS", "CUR", "ICNS", "ICO", "BUFR", "GRIB", "HDF5", "MPEG", "WMF"}

_PILLOW_LIMIT = threading.Lock()
_DECODER_ERRORS = OSError, ValueError, SyntaxError, EOFError, RuntimeError, MemoryError
_JPEG_END = b"\xff\xd9"
_JPEG_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd7\xff])")  # the others occur within a scan
_PROGRESSIVE, _HUFFMAN_TABLE, _SCAN, _RESTART_INTERVAL = b"\xc2", b"\xc4", b"\xda", b"\xdd"
_ORIENTATION, _ROWS_PER_STRIP = 0x0112, 0x0116


def has_photo_suffix(file: Path) -> bool:
    return _formats_by_suffix().get(file.suffix.lower(), "EPS") not in NOT_PHOTOS


def holds_photo(file: Path) -> bool:
    try:
        with _opened(file) as photo:
            if photo.format == "GIF":
                return not getattr(photo, "is_animated", False)
            is_plain_jpeg = photo.format == "JPEG" and "mp" not in photo.info
    except _DECODER_ERRORS:
        return False
    return not (is_plain_jpeg and not has_photo_suffix(file) and _is_mjpeg(file))


def _is_mjpeg(file: Path) -> bool:
    """Such a video is one JPEG after another. A photo may be followed by smaller previews."""
    sizes = []
    with suppress(av.FFmpegError, OSError, ValueError), av.open(file, "r", "mjpeg") as stream:
        for packet in islice(stream.demux(), MIN_MJPEG_FRAMES):
            with _opened(io.BytesIO(bytes(packet))) as frame:
                sizes.append(frame.size)
    return len(sizes) == MIN_MJPEG_FRAMES and len(set(sizes)) == 1


@cache
def _formats_by_suffix() -> dict[str, str]:
    # Imported here, so that a process that only watches a camera does not carry them.
    import pillow_heif
    from PIL import Image

    pillow_heif.register_heif_opener()
    return {end: name for end, name in Image.registered_extensions().items() if name in Image.OPEN}


@contextmanager
def _opened(file: Path | io.BytesIO) -> Iterator["Photo"]:
    from PIL import Image

    # A format with no signature, such as TGA, would take any bytes for a picture.
    named = _formats_by_suffix().get(file.suffix.lower() if isinstance(file, Path) else "")
    signed = [name for name, (_, signature) in Image.OPEN.items() if signature or name == named]
    formats = [name for name in signed if name not in NOT_PHOTOS]
    # Our own limit has a clearer message. Pillow's is put back for the program that we are part of.
    with _PILLOW_LIMIT:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            with Image.open(file, formats=formats) as photo:
                yield photo
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def read_photo(path: Path) -> StillPicture:
    try:
        try:
            return _decode(path, path)
        except OSError:
            if whole := _unfinished_jpeg(path):
                return whole
            raise
    except _DECODER_ERRORS as error:
        problem = getattr(error, "strerror", None) or "not a photo, or a damaged one"
        # Some decoders say so only in words.
        if isinstance(error, MemoryError) or "out of memory" in str(error).lower():
            problem = "there is not enough memory to read it"
        raise StreamrecError(f"{path}: {problem}") from None


def _unfinished_jpeg(path: Path) -> StillPicture | None:
    """Some cameras omit the end marker. No pixel is missing if more data would change none."""
    with path.open("rb") as file:
        if file.read(2) != b"\xff\xd8":
            return None
    data = _without_trailer(path.read_bytes())
    ended, continued = (
        _decode(path, io.BytesIO(data + more + _JPEG_END)) for more in (b"", bytes(range(1, 255)))
    )
    return ended if np.array_equal(ended.image, continued.image) else None


def _without_trailer(jpeg: bytes) -> bytes:
    """Up to the first marker after the last scan. A phone may have put a video there."""
    place, seen = 2, set[bytes]()
    while marker := _JPEG_MARKER.search(jpeg, place):
        is_next_scan = (
            _PROGRESSIVE in seen and marker[1] in _HUFFMAN_TABLE + _SCAN + _RESTART_INTERVAL
        )
        if _SCAN in seen and not is_next_scan:
            return jpeg[: marker.start()]
        seen.add(marker[1])
        place = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
    return jpeg


def _decode(path: Path, file: Path | io.BytesIO) -> StillPicture:
    from PIL import ImageOps

    with _opened(file) as photo:
        _refuse_if_too_large(path, photo)
        longest, step = max(photo.size), _step(photo)
        if step > 1:
            step = 1 << (step - 1).bit_length()  # a JPEG shrinks only by halves
            photo.draft(None, (max(photo.width // step, 1), max(photo.height // step, 1)))
        small = _shrunk(photo, path)
        small.getexif()[_ORIENTATION] = photo.getexif().get(_ORIENTATION, 1)
        photo.close()  # this frees its pixels
    ImageOps.exif_transpose(small, in_place=True)
    pixels = np.frombuffer(small.tobytes("raw", "BGR"), np.uint8).reshape(small.height, -1, 3)
    return StillPicture(pixels, longest / max(small.size))


def _refuse_if_too_large(path: Path, photo: "Photo") -> None:
    kind = _kind(photo)
    limit = MAX_MEGAPIXELS.get(kind, OTHER_MAX_MEGAPIXELS)
    if photo.width * photo.height > limit * 10**6:
        raise StreamrecError(
            f"{path}: larger than {limit} megapixels, the limit for {kind}. Save a smaller copy."
        )


def _kind(photo: "Photo") -> str:
    """Its format, and whatever makes it need more memory than is usual for that."""
    if photo.info.get("progressive"):
        return "progressive CMYK JPEG" if photo.mode == "CMYK" else "progressive JPEG"
    if photo.format == "TIFF":
        tags = photo.getexif()
        if tags.get(_ORIENTATION, 1) != 1:
            return "TIFF with a rotation tag"
        if photo.info["compression"] != "raw" and tags.get(_ROWS_PER_STRIP, 0) >= photo.height:
            return "TIFF compressed in one strip"
    return "JPEG" if photo.format == "MPO" else str(photo.format)  # MPO has a second picture


def _step(photo: "Photo") -> int:
    """How many pixels across become one."""
    return math.ceil(math.sqrt(photo.width * photo.height / KEPT_PIXELS))


def _shrunk(photo: "Photo", path: Path) -> "Photo":
    """RGB, on grey where it is transparent. Strip by strip, since each conversion makes a copy."""
    import pillow_heif
    from PIL import Image

    # Pillow's copy of what libheif has decoded would double the memory.
    rows = np.asarray(pillow_heif.open_heif(path)) if photo.format == "HEIF" else None
    step = _step(photo)
    small = Image.new(
        "RGB", (math.ceil(photo.width / step), math.ceil(photo.height / step)), "grey"
    )
    for row in range(0, small.height, STRIP_ROWS):
        top, bottom = row * step, min((row + STRIP_ROWS) * step, photo.height)
        if rows is None:
            strip = photo.crop((0, top, photo.width, bottom))
        else:
            strip = Image.fromarray(rows[top:bottom])
        if strip.mode.startswith("I"):  # Pillow would clip 16 bits to 8
            strip = strip.convert("I").point(lambda grey: grey / 256)
        strip = strip.convert("RGBA").reduce(step)
        small.paste(strip, (0, row), strip)
    return small
