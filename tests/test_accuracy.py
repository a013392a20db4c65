"""A quick baseline on the public data sets. tools/accuracy.py makes the full tables."""

import csv
from collections import defaultdict
from statistics import median

import pytest

from harness.degrade import degrade
from harness.studio import (
    crops_of,
    estimated,
    fitter,
    images_of,
    matched,
    named,
    person,
    reports_of,
)
from streamrec.config import Config
from streamrec.evaluation.plan import Plan, read_list
from streamrec.evaluation.study import gather
from streamrec.evaluation.trials import run, tally
from streamrec.stages.geometry import Rect

SIGNERS = "signer1", "signer2", "signer3"
LOOK_ALIKES = "person05", "person10", "person14"


@pytest.fixture(scope="module")
def look_alikes(data):
    return [
        person(number, name, data / "clips/poses" / name / "series1.mp4")
        for number, name in enumerate(LOOK_ALIKES)
    ]


@pytest.mark.parametrize(
    ("folder", "gallery", "probes", "people", "step", "least"),
    [
        ("walks", "one-walk.txt", "other-door.txt", 4, 9, 0.8),
        ("walks", "one-walk-here.txt", "same-door.txt", 4, 9, 0.87),
        ("news", "one-photo.txt", "clear.txt", 6, 1, 0.88),
        ("news", "three-photos.txt", "small.txt", 5, 1, 0.8),
    ],
)
def test_most_of_the_first_people_of_a_set_are_named_and_none_as_another(
    data, folder, gallery, probes, people, step, least
):
    enrolled, probed = (read_list(data / folder / name) for name in (gallery, probes))
    names = [*dict.fromkeys(clip.person for clip in enrolled)][:people]
    enrolled, probed = (tuple(c for c in own if c.person in names) for own in (enrolled, probed))
    result = tally(run(gather(Config(), Plan(enrolled, probed[::step]))))
    assert result.named.total >= 8
    assert result.named.share >= least
    assert result.misnamed.count == result.strangers_named.count == 0


def test_each_signer_is_named_quickly_and_no_stranger_is(data):
    clips = sorted((data / "clips/signers").glob("*/*"))
    firsts = {name: min(c for c in clips if c.parent.name == name) for name in SIGNERS}
    people = [person(number, name, clip) for number, (name, clip) in enumerate(firsts.items())]
    times = []
    for clip in set(clips) - set(firsts.values()):
        verdicts = [report for report in reports_of(clip, people) if hasattr(report, "previous")]
        expected = clip.parent.name if clip.parent.name in firsts else None
        assert [verdict.name for verdict in verdicts] == [expected], clip
        times.append(verdicts[0].time)
    assert len(times) == 17
    assert median(times) <= 0.4


@pytest.mark.parametrize(("condition", "least"), [("clear", 12), ("24px", 5), ("side-lit", 11)])
def test_look_alikes_are_named_for_themselves_alone(data, look_alikes, tmp_path, condition, least):
    right = 0
    for own in look_alikes:
        images = images_of(data / "clips/poses" / own.name / "series2.mp4")
        for start in range(0, 64, 16):
            piece = degrade(images[start : start + 16], condition, tmp_path / "piece.mp4", 8)
            models = estimated(crops_of(piece))
            for entry in look_alikes:
                given = named(matched(models, [entry], fitter().method))
                assert entry is own or not given, f"{own.name} was taken for {entry.name}"
                right += bool(given)
    assert right >= least


def test_a_crowd_of_strangers_gets_no_name_and_a_track_each(data, look_alikes):
    truth = defaultdict(list)
    with (data / "scenes/portal.csv").open() as file:
        for frame, who, *box in list(csv.reader(file))[1:]:
            truth[int(frame)].append((Rect(*map(float, box)), who))
    reports, held = reports_of(data / "scenes/portal.mp4", look_alikes), defaultdict(set)
    for scene in (report for report in reports if report.type == "scene"):
        for face in scene.faces:
            overlaps = [
                (box.overlap(Rect(*face.box)), who) for box, who in truth[round(30 * scene.time)]
            ]
            overlap, who = max(overlaps, default=(0, None))
            held[face.track] |= {who} if overlap >= 0.4 else set()
    assert not named(reports)
    assert len(held) <= 36
    assert max(map(len, held.values())) == 1
    assert len(set().union(*held.values())) == 24


@pytest.mark.parametrize("scene", ["cars.mp4", "bottles.mp4"])
def test_motion_without_faces_gets_no_verdict(data, scene):
    assert not [r for r in reports_of(data / "scenes" / scene) if hasattr(r, "previous")]
