"""The enrolled people, in one SQLite file. docs/formats.md describes the format."""

from streamrec.gallery.integrity import StoredView
from streamrec.gallery.revisions import RevisionCache
from streamrec.gallery.store import Clip, Gallery, Person, positives

__all__ = ["Clip", "Gallery", "Person", "RevisionCache", "StoredView", "positives"]
