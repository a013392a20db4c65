"""Who came: events and visits, in one SQLite file. docs/history.md describes the format."""

from streamrec.history.filters import Filter
from streamrec.history.store import Attendance, History, NotRemembered, Stranger, Visit, attendance

__all__ = ["Attendance", "Filter", "History", "NotRemembered", "Stranger", "Visit", "attendance"]
