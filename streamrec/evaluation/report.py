"""What `evaluate` and `calibrate` print."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from streamrec.adapters.terminal import aligned
from streamrec.evaluation.calibration import Calibration
from streamrec.evaluation.study import Study
from streamrec.evaluation.trials import DISTANCES, OpenSet, Scores, Share, ranked_first, run, tally

CAVEAT = (
    "The intervals take visits as independent. Visits of one person are not, least of all pieces"
    " of one clip, so the truth is less certain than they say."
)
NO_NEED = (
    "These clips give no reason to set a threshold. Your config has none, and goes by"
    " matching.false_name_rate, which names more small faces."
)
WRONG_SHOWN = 10


@dataclass(frozen=True, slots=True)
class WrongName:
    clip: str
    time: float
    person: str
    name: str
    stranger: bool


@dataclass(frozen=True, slots=True)
class Summary:
    """One recogniser's results."""

    distance: str
    threshold: float
    false_name_rate: float | None  # which decides in place of the threshold, if there is one
    enrolled: int
    visits: int
    faceless: int  # visits in which no face was seen well enough to model
    closed_set: dict[str, Share]
    open_set: OpenSet
    wrong_names: tuple[WrongName, ...]
    skipped: tuple[str, ...]


def summarise(study: Study, scores: Scores) -> Summary:
    trials = run(study)
    wrong = (
        WrongName(str(clip.path), event.time, clip.person, event.name, trial.stranger)
        for trial in trials
        for event in trial.names
        if event.name != (clip := trial.visit.clip).person
    )
    return Summary(
        distance=study.method.metric.distance,
        threshold=study.method.threshold,
        false_name_rate=study.method.false_name_rate,
        enrolled=len(study.people),
        visits=len(study.visits),
        faceless=sum(visit.model is None for visit in study.visits),
        closed_set=ranked_first(study, scores),
        open_set=tally(trials),
        wrong_names=tuple(wrong),
        skipped=study.skipped,
    )


def evaluation_text(summaries: dict[str, Summary]) -> str:
    head = ["distance", *(cell for name in summaries for cell in (name, "95% interval"))]
    rows = [
        [name, *(cell for s in summaries.values() for cell in _cells(s.closed_set[name]))]
        for name in DISTANCES
    ]
    closed = f"Closed set: the right person is the closest\n{_table([head, *rows])}"
    opened = (_open_set(recogniser, summary) for recogniser, summary in summaries.items())
    return "\n\n".join([closed, *opened, _wrapped(CAVEAT)])


def calibration_text(found: Calibration) -> str:
    strangers, rate = found.expected.strangers_named, f"{100 * found.rate:g}%"
    if found.enough:
        verdict = f"The loosest threshold that keeps false names under {rate} on these clips:"
    else:
        claim = (
            f"it is safe to go beyond the present {found.current:g}"
            if found.current
            else "this holds for other strangers"
        )
        verdict = (
            f"Too few stranger visits to tell. Showing a false-name rate under {rate} takes"
            f" {found.visits_needed} visits of {found.people_needed} people, and these clips give"
            f" {strangers.total} of {found.people}. They get no wrong name up to a threshold of"
            f" {found.loosest:g}, but cannot show that {claim}. Until there are more:"
        )
    if found.new:
        verdict = f"This embedder tells these people apart. {verdict}"
    settings = {"recogniser": found.recogniser, "matching": found.matching}
    lines = yaml.safe_dump(settings, sort_keys=False).strip()
    parts = [_wrapped(verdict), lines, _outcomes(found.expected), _wrapped(CAVEAT)]
    if found.by_rate and found.threshold == found.current:
        parts.append(_wrapped(NO_NEED))
    return "\n\n".join(parts)


def _open_set(recogniser: str, summary: Summary) -> str:
    rate = summary.false_name_rate
    setting = f"false-name rate {rate:g}" if rate else f"threshold {summary.threshold:g}"
    lines = [
        f"Open set: {recogniser}, {summary.distance} distance, {setting}",
        f"  {summary.enrolled} enrolled; {summary.visits} visits, {summary.faceless} with no face",
        _outcomes(summary.open_set),
    ]
    for wrong in summary.wrong_names[:WRONG_SHOWN]:
        who = f"{wrong.person}, as a stranger," if wrong.stranger else wrong.person
        lines.append(f"  {who} was called {wrong.name} at {wrong.time:.1f} s of {wrong.clip}")
    if more := summary.wrong_names[WRONG_SHOWN:]:
        lines.append(f"  and {len(more)} more wrong names, which --json lists")
    return "\n".join(lines)


def _outcomes(result: OpenSet) -> str:
    table = _table(
        [
            ["", "visits", "95% interval"],
            ["enrolled, named rightly", *_cells(result.named)],
            ["enrolled, named wrongly", *_cells(result.misnamed)],
            ["enrolled, not named", *_cells(result.unnamed)],
            ["stranger, named", *_cells(result.strangers_named)],
        ]
    )
    if result.median_wait is None:
        return table
    wait = f"median {result.median_wait:.2f} s, longest {result.longest_wait:.2f} s"
    return f"{table}\n  time to name: {wait}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 80, break_on_hyphens=False)


def _cells(share: Share) -> tuple[str, str]:
    return (str(share), share.interval) if share.total else ("no visits", "")


def _table(rows: Sequence[Sequence[str]]) -> str:
    return aligned(rows, gap=3, indent=2)
