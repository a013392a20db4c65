"""The names in a gallery."""

from pathlib import Path

from streamrec.adapters.gallery import RevisionCache
from streamrec.errors import StreamrecError


class Names:
    def __init__(self, gallery: Path) -> None:
        self._revisions = RevisionCache(gallery)
        self._people: object = None
        self._names: frozenset[str] = frozenset()

    def current(self) -> frozenset[str]:
        """A gallery that cannot be read for now leaves its people as they were."""
        try:
            people = self._revisions.current()
        except StreamrecError:
            if self._people is None:
                raise
            return self._names
        if people is not self._people:
            self._people, self._names = people, frozenset(name for name, _ in people.values())
        return self._names
