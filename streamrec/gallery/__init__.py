"""The enrolled people, in one SQLite file. docs/gallery.md describes the format."""

from streamrec.gallery.store import Clip, Gallery, Person, RevisionCache, StoredView

__all__ = ["Clip", "Gallery", "Person", "RevisionCache", "StoredView"]
