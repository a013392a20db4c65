"""The views that the history has kept of a visit or a stranger."""

from streamrec.enrolment.request import EnrolRequest
from streamrec.history import Filter, History, NotRemembered, Visit
from streamrec.protocol.history import PackedView

STRANGER_VISITS = 5  # the best so many are enrolled


def views_of(
    history: History, request: EnrolRequest
) -> tuple[dict[str, list[PackedView]], list[Visit]]:
    """By what messages call their visit; and all the visits that are known to show this face."""
    visit = history.visit(request.visit) if request.visit else history.visit_of(request.track)
    if request.track and not visit:
        raise NotRemembered("there is no clear picture of this face: its visit is erased or gone")
    what, stranger = "this visit", visit and visit.stranger
    best = [visit.id] if visit else []
    if request.stranger:
        what, stranger = f"stranger {request.stranger}", history.stranger(request.stranger)
        best = history.best_visits(stranger, STRANGER_VISITS)
    if not (views := {label(n): kept for n in best if (kept := history.views(n))}):
        raise NotRemembered(f"{what} has no clear picture of the face to enrol")
    theirs = history.listed(Filter(stranger=(stranger,))) if stranger else []
    return views, theirs or [history.visit(best[0])]


def label(visit: int) -> str:
    return f"visit {visit}"
