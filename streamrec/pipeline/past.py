"""Enrols someone from the views that the history has kept, and names their past visits."""

from typing import TYPE_CHECKING

from streamrec.config.values import clean_name
from streamrec.errors import StreamrecError
from streamrec.gallery import Gallery
from streamrec.history import Filter, History, people
from streamrec.pipeline.enrolment import Enrolment
from streamrec.stages.enrolment import Appraisal
from streamrec.stages.media import unpack

if TYPE_CHECKING:
    from streamrec.pipeline import Pipeline

STRANGER_VISITS = 5  # the best so many are enrolled


def enrol_from_history(
    pipeline: "Pipeline",
    name: str,
    visit: int | None = None,
    stranger: int | None = None,
    force: bool = False,
    negative: bool = False,
) -> tuple[Appraisal, int]:
    """From one visit, or a stranger's best. Also returns how many past visits got the name.

    A visit by a stranger names all the visits of that stranger. With `negative`, the face is a
    look-alike, and the visit loses the name if it had it.
    """
    name, enrolment = clean_name(name), Enrolment(pipeline, negative=negative, force=force)
    with History.of(pipeline.config) as history:
        if visit is not None:
            chosen, what = [visit], f"visit {visit}"
        else:
            chosen = history.best_visits(history.stranger(stranger or 0), STRANGER_VISITS)
            what = f"stranger {stranger}"
        visits = [history.visit(number) for number in chosen]
        clips = {number: views for number in chosen if (views := unpack(history.views(number)))}
        if not clips:
            raise StreamrecError(f"{what} has no picture of the face that is clear enough to enrol")
        for number, views in clips.items():
            enrolment.add_views(f"visit {number}", views)
        appraisal = enrolment.store(name)
        if negative:
            for wrong in (visit for visit in visits if visit.name == name):
                people.correct(history.file, wrong.track, None, None)
            return appraisal, 0
        if group := visits[0].stranger:
            chosen = [*{*chosen, *(v.id for v in history.visits(Filter(stranger=(group,))))}]
        with Gallery(pipeline.config.gallery) as gallery:
            people.name_visits(history.file, chosen, gallery.person(name), name)
    return appraisal, len(chosen)
