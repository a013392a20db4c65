"""Who came: events, visits and pictures, in one SQLite file or in memory. See docs/history.md."""

from streamrec.history.access import ask
from streamrec.history.filters import Filter
from streamrec.history.store import Attendance, History, NotRemembered, Stranger, Visit, attendance

__all__ = [
    "Attendance",
    "Filter",
    "History",
    "NotRemembered",
    "Stranger",
    "Visit",
    "ask",
    "attendance",
]
