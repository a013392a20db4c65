"""Says why a camera names nobody, and what to do about it, for `check`, `status` and the page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from streamrec.errors import Fault
from streamrec.protocol.monitoring import Diagnosis, Ending, Grade
from streamrec.stages.views import NAMEABLE_PX


class _Cause(NamedTuple):
    words: str
    remedy: str
    least: int  # the faces that it must spoil to raise a warning, since anyone may look away once


_CAUSES = {
    "small": _Cause(
        "too small to name",
        f"A face must be {NAMEABLE_PX} px wide. "
        "Move the camera closer, zoom in, or use a stream of higher resolution.",
        1,
    ),
    "dark": _Cause(
        "too dark or in glare",
        "Put more even light on faces, and point the camera away from windows and lamps.",
        1,
    ),
    "blurred": _Cause(
        "blurred",
        "Clean and focus the lens, and give the camera a faster shutter or a higher bit rate.",
        2,
    ),
    "turned": _Cause(
        "turned away", "Put the camera near eye level, where people walk towards it.", 3
    ),
    "hidden": _Cause(
        "partly hidden", "Aim the camera so that whole faces pass through its middle.", 3
    ),
    "brief": _Cause(
        "not seen long enough to be sure",
        "Aim the camera where people pause, and enrol views of them from this camera.",
        5,
    ),
}


def diagnose(endings: Sequence[Ending]) -> Diagnosis:
    """Warns if half the faces were too poor to name. If all were too small, that is a fault."""
    faces = [ending for ending in endings if ending.verdict not in ("faceless", "spoof")]
    flaws = Counter(cause for cause in map(_cause, faces) if cause in _CAUSES)
    finding, remedy = "no face was too poor to name" if faces else "no face was seen lately", ""
    grade: Grade = "ok"
    if flaws:
        (worst, count), *others = flaws.most_common()
        cause = _CAUSES[worst]
        which = f"{count} of {len(faces)} faces" if faces[1:] else "the only face"
        first = f"{which} {'was' if count == 1 else 'were'} {cause.words}"
        finding = ", ".join([first, *(f"{n} {_CAUSES[flaw].words}" for flaw, n in others)])
        remedy = cause.remedy
        if flaws.total() >= max(len(faces) / 2, cause.least):
            grade = "fault" if flaws["small"] == len(faces) else "warning"
    return Diagnosis(
        grade=grade,
        finding=finding,
        remedy=remedy,
        endings=dict(Counter(ending.verdict for ending in endings)),
        flaws=dict(flaws),
        last_spoof=max((e.time for e in endings if e.verdict == "spoof"), default=None),
    )


def _cause(face: Ending) -> str:
    """Why it has no name. A stranger who was seen well needs no excuse."""
    if face.verdict == "identified":
        return ""
    return face.flaw or ("brief" if face.verdict == "unsure" else "")


def diagnose_outage(fault: Fault, endings: Sequence[Ending]) -> Diagnosis:
    finding, remedy, before = fault.finding, fault.remedy, diagnose(endings)
    if before.flaws and not remedy:
        finding, remedy = f"{finding}; before that, {before.finding}", before.remedy
    return replace(before, grade="fault", code=fault.code, finding=finding, remedy=remedy)
