"""Reads rows that may be damaged, and checks a view before anything uses it."""

import json
import math
import sqlite3
import zlib
from dataclasses import dataclass
from typing import Any

from streamrec.adapters.database import is_corruption

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
MAX_LANDMARK_PX = 1000  # far outside any crop


@dataclass(frozen=True, slots=True)
class StoredView:
    time: float  # seconds into its clip
    quality: float
    landmarks: list[list[float]]
    png: bytes
    id: int = 0  # given by the gallery


def read_row(sql: sqlite3.Connection, query: str, *values: object) -> Any:
    """None if the row is not there, or lies on a damaged page."""
    try:
        return sql.execute(query, values).fetchone()
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            return None
        raise


def read_view(sql: sqlite3.Connection, view: int) -> StoredView | None:
    row = read_row(sql, "SELECT time, quality, landmarks, png FROM views WHERE id = ?", view)
    try:
        seconds, quality, points, png = row
        landmarks = [[x, y] for x, y in json.loads(points)]
        placed = len(landmarks) == 5 and all(abs(v) < MAX_LANDMARK_PX for p in landmarks for v in p)
        if placed and math.isfinite(seconds) and 0 <= quality <= 1 and _is_whole_png(png):
            return StoredView(seconds, quality, landmarks, png, view)
    except (TypeError, ValueError):
        pass
    return None


def _is_whole_png(png: bytes) -> bool:
    """Each chunk is a length, a type, data, and a CRC of the type and the data."""
    start = len(PNG_SIGNATURE)
    while start < len(png):
        end = start + 8 + int.from_bytes(png[start : start + 4])
        if crc(png[start + 4 : end]) != png[end : end + 4]:
            return False
        start = end + 4
    return png[:8] == PNG_SIGNATURE and png[-8:-4] == b"IEND"


def crc(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)
