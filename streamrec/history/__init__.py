"""Who came: events, visits and pictures, in one SQLite file or in memory. See docs/history.md."""

from streamrec.history.access import ask
from streamrec.history.attendance import Attendance
from streamrec.history.filters import Filter
from streamrec.history.store import History, NotRemembered, Stranger, Visit

__all__ = [
    "Attendance",
    "Filter",
    "History",
    "NotRemembered",
    "Stranger",
    "Visit",
    "ask",
]
