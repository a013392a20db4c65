"""Every visit against every person, under every distance, with no threshold."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from streamrec.dynamics import Distance
from streamrec.evaluation.study import Study
from streamrec.evaluation.trials import Share, share

DISTANCES: tuple[str, ...] = get_args(Distance)

# For each distance, (visits, people). Infinite where a visit has no face or would meet itself.
Scores = dict[str, NDArray[np.float64]]


def compare_all(study: Study) -> Scores:
    metric = replace(study.method.metric, distance="weighted")  # which gives the others too
    scores = {name: np.full((len(study.visits), len(study.people)), np.inf) for name in DISTANCES}
    for row, visit in enumerate(study.visits):
        probe = visit.model
        for column, (person, model) in enumerate(study.people.items()):
            if probe and (person != visit.clip.person or study.knows(visit)):
                found = metric.compare(probe, model)
                for name, distance in (found.distances | {"weighted": found.distance}).items():
                    scores[name][row, column] = distance
    return scores


def same_person(study: Study) -> NDArray[np.bool_]:
    """(visits, people)"""
    same = [[visit.clip.person == person for person in study.people] for visit in study.visits]
    return np.array(same, bool).reshape(len(study.visits), len(study.people))


def ranked_first(study: Study, scores: Scores) -> dict[str, Share]:
    """How often the right person is the closest. A tie, or a visit with no face, is a miss."""
    same, total = same_person(study), sum(map(study.knows, study.visits))
    shares = {}
    for name, distances in scores.items():
        own = np.where(same, distances, np.inf).min(axis=1, initial=np.inf)
        others = np.where(same, np.inf, distances).min(axis=1, initial=np.inf)
        shares[name] = share(int(np.count_nonzero(own < others)), total)
    return shares


def export(results: Sequence[tuple[Study, Scores]], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.writer(file)
        table.writerow(["recogniser", "clip", "start", "person", "enrolled", *DISTANCES])
        for study, scores in results:
            people = list(study.people)
            for row, column in np.argwhere(np.isfinite(scores["weighted"])):
                visit = study.visits[row]
                about = study.recogniser, _as_text(str(visit.clip.path)), visit.start
                names = _as_text(visit.clip.person), _as_text(people[column])
                distances = (f"{scores[name][row, column]:.6f}" for name in DISTANCES)
                table.writerow([*about, *names, *distances])


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula, but not after an apostrophe."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
