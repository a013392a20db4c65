"""Measures how well visits are matched to Frigate's events: the figures of docs/accuracy.md.

    python -m tools.frigate DATA

The true boxes of DATA/bodies play Frigate's events, at 5 frames a second and with some noise. Few
faces can be seen there, so each visit is given the name of the person whom it mostly shows, for as
long as it shows them. The labels are worked out once a second, as in the daemon.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from harness.frigate import FPS, event_of
from streamrec.frigate.events import Event
from streamrec.frigate.matching import SIGHTING_GAP_S, Sighting, match, sightings
from streamrec.frigate.worker import SETTLE_S, WINDOW_S
from streamrec.history import History, links
from streamrec.history.database import HistoryFile
from streamrec.protocol.events import Scene
from streamrec.stages.geometry import Rect
from tools.bodies import CLIPS, MATCH, played, truth
from tools.tables import Table, show

NOISE = 0.03  # of a box's size
CONFIRMED_S = 0.6  # after which Frigate stores an event
Tracks = dict[int, list[tuple[float, Rect]]]


def seen_in(video: Path) -> list[Sighting]:
    run, last = played(video), -1.0
    shown: list[tuple[Sighting, int | None]] = []
    for scene in (r for r in run.reports if isinstance(r, Scene) and r.visitors):
        if scene.time >= last + SIGHTING_GAP_S:
            last, true = scene.time, truth(video)[round(scene.time / run.period)]
            for visitor, sighting in zip(scene.visitors, sightings(scene), strict=True):
                fits = [(each.box.overlap(Rect(*visitor.box)), each.person) for each in true]
                overlap, person = max(fits, default=(0, None))
                shown.append((sighting, person if overlap >= MATCH else None))
    votes = Counter((sighting.visit_key, person) for sighting, person in shown if person)
    names = dict(pair for pair, _ in votes.most_common()[::-1])
    return [s._replace(who=who if who == names.get(s.visit_key) else None) for s, who in shown]


def tracks_in(video: Path, ahead_s: float) -> Tracks:
    run, random, tracks = played(video), np.random.default_rng(0), defaultdict(list)
    for moment in np.arange(0, run.seconds, 1 / FPS):
        for person, box, counts in truth(video)[round(moment / run.period)]:
            noisy = np.add(box, random.normal(0, NOISE, 4) * np.tile(box[2:], 2))
            if counts:
                shares = np.divide(Rect(*noisy).within(run.size), np.tile(run.size, 2))
                tracks[person].append((moment + ahead_s, Rect(*shares)))
    return tracks


def labels_over_time(seen: list[Sighting], tracks: Tracks) -> Iterator[dict[int, int]]:
    """Each second, the person whose name each true person's event has."""
    names = {each.visit_key: each.who for each in seen if each.who}
    with closing(HistoryFile(None, True)) as file:
        for key in {each.visit_key for each in seen}:
            file.rows("INSERT INTO visits (key, camera, start, end) VALUES (?, '', 0, 0)", key)
        for now in range(round(seen[-1].time + SETTLE_S)):
            begun = {p: track for p, track in tracks.items() if track[0][0] + CONFIRMED_S <= now}
            events = [Event.read(event_of(str(p), track, now)) for p, track in begun.items()]
            recent = {e.id for e in events if (e.end or now) > now - SETTLE_S}
            found = match(events, [s for s in seen if now - WINDOW_S <= s.time <= now], now)
            links.update(History(file, True), [each for each in found if each.event in recent])
            rows = file.rows("SELECT event, key FROM links JOIN visits ON visit = id WHERE named")
            yield {int(event): names[key] for event, key in rows}


def as_face(seen: Sighting, shape: float) -> Sighting:
    x, y, width, height = seen.box
    face = Rect(
        x + width / 2 - height / 24 / shape, y + height / 40, height / 12 / shape, height / 9
    )
    return seen._replace(box=face, is_body=False)


def table(videos: list[Path]) -> Table:
    yield "case", "events", "right", "missed", "wrong at the end", "wrong at any time"
    cases = {
        "the clocks agree": (0, 1, False),
        "Frigate is 1.5 s ahead": (1.5, 1, False),
        "Frigate is 1.5 s behind": (-1.5, 1, False),
        "Frigate misses every other person": (0, 2, False),
        "only faces, put at the bodies' heads": (0, 1, True),
    }
    for case, (ahead_s, every, faces_only) in cases.items():
        counts = np.zeros(5, int)
        for video in videos:
            seen, (across, down) = seen_in(video), played(video).size
            seen = [as_face(each, across / down) for each in seen] if faces_only else seen
            tracks = {p: t for p, t in tracks_in(video, ahead_s).items() if p % every == 0}
            story = [*labels_over_time(seen, tracks)]
            due = tracks.keys() & {each.who for each in seen}
            ever = {p for labels in story for p, name in labels.items() if name != p}
            right = sum(name == p for p, name in story[-1].items())
            counts += len(due), right, len(due - {*story[-1]}), len(story[-1]) - right, len(ever)
        yield case, *counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    about = "Of the events of people who have a visit."
    show("Labels", about, table([data / f"bodies/{clip}.mp4" for clip in CLIPS]), ".0f")


if __name__ == "__main__":
    main()
