"""The gallery's changes, a whole refit at a time."""

from streamrec.config import Config
from streamrec.enrolling.watcher import GalleryWatcher
from streamrec.errors import StreamrecError
from streamrec.stages.people import Enrolled


class Roster:
    def __init__(self, config: Config, create: bool = False) -> None:
        self._watcher = GalleryWatcher(config)

    def changes(self) -> list[Enrolled]:
        update = self._watcher.poll()
        changes = list(update.changes)
        while update.loading and update.changes:
            update = self._watcher.poll()
            changes += update.changes
        if update.problem and not changes:
            raise StreamrecError(update.problem)
        return changes
