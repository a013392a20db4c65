"""Notices cheaply that the people in a gallery have changed."""

import time
from pathlib import Path

from streamrec.adapters.database import exists
from streamrec.gallery.store import Gallery, Revisions

MTIME_GRAIN_S = 2.0  # two changes to a file within this may get the same time


class RevisionCache:
    """Who is in a gallery, for the cost of one `stat` while it does not change."""

    def __init__(self, path: Path) -> None:
        self.inode = 0  # 0 if there is no gallery; a new one if another was moved into its place
        self._path = path
        self._stamp: object = None
        self._people: Revisions = {}

    def current(self) -> Revisions:
        """The very same object for as long as nobody changes."""
        file = self._path.stat() if exists(self._path) else None
        stamp = file and (file.st_ino, file.st_ctime_ns)
        if not file or stamp != self._stamp:
            settled = file and abs(time.time() - file.st_ctime) > MTIME_GRAIN_S
            people = {}
            if file:
                with Gallery(self._path, missing_ok=True) as gallery:
                    people = gallery.revisions()
            self._people = self._people if people == self._people else people
            self._stamp, self.inode = stamp if settled else None, file.st_ino if file else 0
        return self._people
