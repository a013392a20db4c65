"""Measures learning on `walks` and `poses`, for docs/accuracy.md.

    python -m tools.learning DATA [--group choose|report|all]

The limits in stages/learning.py were chosen on half of the people, and are reported on the rest.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2

from harness import degrade
from streamrec.config import Camera, Config
from streamrec.evaluation.learning import Household
from streamrec.evaluation.plan import Labelled, first_clips, read_list
from streamrec.evaluation.study import CAMERA, ProbeVisit, clips_to_enrol, watch_probe
from streamrec.evaluation.trials import Trial, tally
from streamrec.gallery import Clip
from streamrec.gallery.fit import Fitter
from streamrec.gallery.watcher import everyone_in
from streamrec.history.strangers import fit_visits
from streamrec.pipeline import shared_factory
from streamrec.pipeline.footage import ObserveOnce, watch
from streamrec.protocol.messages import Crops, VisitModel
from streamrec.recognisers import Recogniser
from streamrec.stages.decision import People, may_be
from streamrec.stages.media import ObservedViews
from streamrec.stages.recogniser import Method
from tools.accuracy_data import POSES_RATE, WALK_PHOTO

CONFIG = Config(liveness=False, bodies=False)  # the clips show only a grey face
FIRST_VISITS = 5
GROUPS = {"choose": slice(0, None, 2), "report": slice(1, None, 2), "all": slice(None)}


@dataclass(frozen=True)
class Walks:
    fitter: Fitter
    photos: dict[str, list[Clip]]  # one frame of each person, at one door
    visits: dict[str, list[ProbeVisit]]  # at the other


def photos_of(folder: Path, cache: Path) -> Iterator[tuple[str, list[Clip]]]:
    cache.mkdir(parents=True, exist_ok=True)
    for clip in read_list(folder / "one-walk.txt"):
        path = cache / f"{clip.person}.png"
        cv2.imwrite(str(path), degrade.read(clip.path)[-WALK_PHOTO])
        yield clip.person, clips_to_enrol(CONFIG, [Labelled(clip.person, path)])[1]


def watched(folder: Path, cache: Path) -> Walks:
    visits = {
        person: [v for clip in clips for v in watch_probe(CONFIG, None, clip, with_views=True)[0]]
        for person, clips in groupby(read_list(folder / "other-door.txt"), lambda c: c.person)
    }
    return Walks(Fitter(shared_factory(CONFIG).recogniser), dict(photos_of(folder, cache)), visits)


class Round:
    """Half are enrolled. All come five times, and then learning stops.

    Three cameras film each walk, so a walk that was played is not tested on, by any camera.
    """

    def __init__(self, walks: Walks, people: list[str], learns: bool, seed: int) -> None:
        chance, first, later = random.Random(seed // 2), [], []
        order = chance.sample(people, len(people))
        for person in people:
            own = walks.visits[person]
            played = chance.sample(sorted({*map(_walk, own)}), FIRST_VISITS)
            first += [chance.choice([v for v in own if _walk(v) == walk]) for walk in played]
            later += [visit for visit in own if _walk(visit) not in played]
        enrolled = {person: walks.photos[person] for person in order[seed % 2 :: 2]}
        with closing(Household(walks.fitter, enrolled, learns)) as household:
            self._early = [household.receive(visit) for visit in chance.sample(first, len(first))]
            self._later = [household.receive(visit, may_teach=False) for visit in later]
            self._everyone = everyone_in(household.gallery, walks.fitter)
        self._taught = Counter(learner for _, learner in household.taught)
        if wrongly := [pair for pair in household.taught if pair[0] != pair[1]]:
            print("learnt from someone else:", wrongly)

    @property
    def trials(self) -> list[Trial]:
        return self._later + [trial for trial in self._early if trial.stranger or trial.wrong]

    def after_lessons(self, count: int) -> list[Trial]:
        """The tests of those who have learnt from so many visits."""
        return [t for t in self._later if self._taught[t.visit.clip.person] == count]

    def suggestions(self, method: Method) -> Iterator[str]:
        """Those of a person's five visits that got no name are taken for one stranger's."""
        nameless = defaultdict(list)
        for trial in self._early:
            if trial.visit.model and not any(r.type == "identified" for r in trial.reports):
                seen = VisitModel(method.embedder, trial.visit.model, 1)
                nameless[trial.visit.clip.person, trial.stranger].append(seen)
        everyone = People(method.metric, self._everyone)
        for (person, is_stranger), seen in nameless.items():
            match = may_be(method, everyone, fit_visits(seen, method))
            said = "not" if not match else "rightly" if match.name == person else "wrongly"
            yield f"{'stranger' if is_stranger else 'enrolled'}, {said} suggested"


class Sitting:
    """The people of `poses`, who share one camera and one light, and so look most alike."""

    def __init__(self, folder: Path, group: str) -> None:
        self._factory = factory = shared_factory(CONFIG)
        self._fitter, self._once = (
            Fitter(factory.recogniser),
            ObserveOnce(factory.recogniser.observer),
        )
        self._clips = {clip.person: clip for clip in first_clips(folder).probes}
        self._enrolled = {p: clips_to_enrol(CONFIG, [c])[1] for p, c in self._clips.items()}
        self._strangers = [*self._clips][GROUPS[group]]
        self._crops = {
            p: [
                m
                for m in watch(factory, CAMERA, Camera(source=str(c.path)))
                if isinstance(m, Crops)
            ]
            for p, c in self._clips.items()
        }

    def pairs(self) -> list[tuple[str, str]]:
        """Each stranger with each other person, the most alike first."""
        models = {p: self._fitter.fit(own).models[0] for p, own in self._enrolled.items()}
        compare = self._fitter.method.metric.compare
        pairs = ((one, other) for one in self._strangers for other in models if other != one)
        return sorted(pairs, key=lambda pair: compare(*map(models.__getitem__, pair)).distance)

    def look_alike(self, stranger: str, person: str, count: int, rate: float) -> str:
        """The person is enrolled alone, which is hardest, and comes five times before them."""
        chance, fitter = random.Random(0), copy(self._fitter)  # which shares what it has observed
        fitter.recogniser = Recogniser(CONFIG.with_matching(false_name_rate=rate))
        with closing(Household(fitter, {person: self._enrolled[person]}, learns=True)) as household:
            for _ in range(FIRST_VISITS):
                household.receive(self._visit(person, chance))
            named = sum(
                household.receive(self._visit(stranger, chance)).wrong for _ in range(count)
            )
            learnt = sum(came == stranger for came, _ in household.taught)
        return f"rate {rate}: {count} visits by {stranger}, {named} named, {learnt} learnt"

    def _visit(self, person: str, chance: random.Random) -> ProbeVisit:
        """A random stretch of their clip, of one to four seconds."""
        crops, length = self._crops[person], chance.randint(POSES_RATE, 4 * POSES_RATE)
        start = chance.randrange(max(len(crops) - length, 1))
        estimator, views = self._factory.estimator(observer=self._once), ObservedViews()
        frames = (views.add_to(estimator.handle(c)[0], c) for c in crops[start : start + length])
        return ProbeVisit(self._clips[person], 0, tuple(frames))


def report(walks: Walks, group: str, rounds: int) -> None:
    people = sorted(walks.photos)[GROUPS[group]]
    for learns in False, True:
        played = [Round(walks, people, learns, seed) for seed in range(2 * rounds)]
        found = tally([trial for each in played for trial in each.trials])
        print(
            f"learning {learns}: named {found.named}, misnamed {found.misnamed},"
            f" strangers named {found.strangers_named}"
        )
        print(" ", dict(Counter(s for r in played for s in r.suggestions(walks.fitter.method))))
    for count in range(FIRST_VISITS + 1):
        found = tally([trial for each in played for trial in each.after_lessons(count)])
        print(f"  having learnt from {count} visits: named {found.named}")


def _walk(visit: ProbeVisit) -> str:
    return visit.clip.path.stem.rpartition("_")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    parser.add_argument("--cache", type=Path, default=".cache/learning", help="for the photos")
    parser.add_argument("--group", choices=GROUPS, default="report")
    parser.add_argument("--rounds", type=int, default=5, help="each enrols both halves in turn")
    given = parser.parse_args()
    walks = watched(given.data.absolute() / "walks", given.cache.absolute())
    report(walks, given.group, given.rounds)
    sitting = Sitting(given.data.absolute() / "clips" / "poses", given.group)
    for rate in 0.001, 0.1:  # at the second the look-alike gets the name, and so is a harder test
        print(sitting.look_alike(*sitting.pairs()[0], 1000, rate))


if __name__ == "__main__":
    main()
