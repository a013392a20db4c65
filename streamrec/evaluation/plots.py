"""Pictures of an evaluation."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streamrec.evaluation.calibration import thresholds
from streamrec.evaluation.study import Study
from streamrec.evaluation.trials import Scores, run, same_person, tally

MAX_LABELS = 40


def draw_matrix(results: Sequence[tuple[Study, Scores]], path: Path) -> None:
    figure = Figure((7 * len(results), 6.5), layout="constrained")
    for place, (study, scores) in enumerate(results, 1):
        axes, distance = figure.add_subplot(1, len(results), place), study.method.metric.distance
        axes.set(title=study.recogniser, xlabel="enrolled (dot: the right one)", ylabel="visits")
        if not np.isfinite(scores[distance]).any():
            continue
        image = axes.imshow(scores[distance], "viridis_r", aspect="auto", interpolation="nearest")
        figure.colorbar(image, label=f"{distance} distance (line: the threshold)").ax.axhline(
            study.method.threshold, color="red"
        )
        rows, columns = np.nonzero(same_person(study))
        axes.scatter(columns, rows, s=5, color="red", linewidths=0)
        _label(axes, study)
    figure.savefig(path, dpi=120)


def _label(axes: Axes, study: Study) -> None:
    if len(study.people) <= MAX_LABELS:
        names = [name[:20] for name in study.people]
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=8, parse_math=False)
    people = [visit.clip.person[:20] for visit in study.visits]
    firsts = [row for row, name in enumerate(people) if row == 0 or name != people[row - 1]]
    if len(firsts) <= MAX_LABELS:
        axes.set_yticks(firsts, [people[row] for row in firsts], fontsize=8, parse_math=False)


def draw_tradeoff(studies: Sequence[Study], path: Path) -> None:
    figure = Figure((7, 5.5), layout="constrained")
    axes = figure.add_subplot()
    for study in studies:
        current = study.method.threshold
        points = _curve(study)
        (line,) = axes.plot(*zip(*points.values(), strict=True), ".-", label=study.recogniser)
        label = f"at its threshold of {current:g}"
        axes.plot(*points[current], "o", ms=11, mfc="none", color=line.get_color(), label=label)
    # Logarithmic, but linear near 0, where a good result lies.
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_yscale("symlog", linthresh=1, linscale=0.5)
    ticks = [0, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_yticks(ticks, map(str, ticks))
    axes.set(xlim=(-0.15, 120), ylim=(-0.15, 120), title="Errors as the threshold is loosened")
    axes.set(xlabel="stranger visits named (%)", ylabel="enrolled visits not named rightly (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def _curve(study: Study) -> dict[float, tuple[float, float]]:
    """For each threshold, the percentages of strangers named and of enrolled visits missed."""
    points = {}
    for threshold in sorted([study.method.threshold, *thresholds(study)]):
        result = tally(run(study, threshold))
        false, named = (
            np.nan if part.share is None else 100 * part.share
            for part in (result.strangers_named, result.named)
        )
        points[threshold] = false, 100 - named
    return points
