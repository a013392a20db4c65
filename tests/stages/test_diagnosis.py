"""Why faces get no name, from the picture to the words."""

import numpy as np
import pytest

from harness import degrade
from harness.studio import man
from streamrec.config import Config
from streamrec.daemon.diagnosis import diagnose, diagnose_outage
from streamrec.errors import Fault
from streamrec.pipeline import StageFactory
from streamrec.protocol.events import Appeared, Entered, Exited, Left, Presence, Scene, Visitor
from streamrec.protocol.monitoring import Ending
from streamrec.publishing.ledger import RECENT_S, RECENT_VISITS, Ledger
from streamrec.stages.views import take_view
from streamrec.video.pictures import StillPicture

BOX = 0, 0, 20, 20


@pytest.fixture(scope="module")
def flaw_of():
    finder = StageFactory(Config()).recogniser.finder

    def flaw_of(image):
        picture = StillPicture(np.ascontiguousarray(image))
        face = max(finder.scan(picture, (0, 0, *picture.size), 16), key=lambda face: face.score)
        return take_view(picture, face)[0].flaw

    return flaw_of


@pytest.mark.parametrize(
    ("spoil", "flaw"),
    [
        (lambda image: image, ""),
        (lambda image: degrade.scaled(image, 0.4), "small"),
        (lambda image: image // 7, "dark"),
        (lambda image: degrade.blurred(image, None), "blurred"),
    ],
)
def test_a_view_knows_what_spoils_it(flaw_of, spoil, flaw):
    assert flaw_of(spoil(man()[0])) == flaw


def test_a_profile_is_turned_away(flaw_of, data):
    sweep = degrade.read(min((data / "clips/poses").glob("*/*")))
    assert [flaw_of(sweep[0]), flaw_of(sweep[6])] == ["turned", ""]


@pytest.mark.parametrize(
    ("visits", "grade", "finding"),
    [
        ("", "ok", "no face was seen lately"),
        ("identified:small unknown:", "ok", "no face was too poor to name"),
        ("unsure:turned", "ok", "the only face was turned away"),
        ("unsure: unknown:", "ok", "1 of 2 faces was not seen long enough to be sure"),
        ("unsure:turned " * 3, "warning", "3 of 3 faces were turned away"),
        ("unsure:dark identified: identified:", "ok", "1 of 3 faces was too dark or in glare"),
        (
            "unknown:small unsure:small unsure:blurred identified:",
            "warning",
            "2 of 4 faces were too small to name, 1 blurred",
        ),
        ("unsure:small spoof:", "fault", "the only face was too small to name"),
    ],
)
def test_a_camera_is_graded_by_the_faces_that_it_could_not_name(visits, grade, finding):
    diagnosis = diagnose([Ending(*visit.split(":")) for visit in visits.split()])
    assert (diagnosis.grade, diagnosis.finding) == (grade, finding)
    assert bool(diagnosis.remedy) == bool(diagnosis.flaws)


def test_an_outage_keeps_its_code_and_remedy_whatever_its_words():
    fault = Fault("no_video", "Mr. Hyde: 1.mp4", "holds no video", "Look. Again.")
    diagnosis = diagnose_outage(fault, [Ending("unsure", "dark")])
    assert (diagnosis.code, diagnosis.remedy) == ("no_video", "Look. Again.")
    assert diagnosis.finding == "Mr. Hyde: 1.mp4: holds no video"


def test_a_camera_that_is_down_keeps_the_story_of_its_visits():
    diagnosis = diagnose_outage(
        Fault("file_ended", "", "the file ended"), [Ending("unsure", "dark")]
    )
    assert diagnosis.endings == {"unsure": 1}
    assert str(diagnosis).startswith("the file ended; before that, the only face was too dark")


def test_a_visit_counts_once_it_has_lasted_or_ended_and_until_it_is_old():
    ledger = Ledger("run")

    def see(key, time):
        face, visitor = Presence("door", key, BOX, None, False, "small", key), visitors[key]
        ledger.publish(Scene(time=time, camera="door", faces=(face,), visitors=(visitor,)))

    visitors = {
        key: Visitor("door", key, BOX, "unsure") for key in map(str, range(RECENT_VISITS + 1))
    }
    for key, visitor in visitors.items():
        about = {"camera": "door", "track": key, "box": BOX, "visit_key": key}
        ledger.publish(visitor.event(Entered, 0))
        ledger.publish(Appeared(time=0, **about))
        see(key, 1)
        if key == "0":
            assert not ledger.endings("door", 1)
            see(key, 4)
            assert ledger.endings("door", 4) == [Ending("unsure", "small", 4)]
        (left,) = ledger.publish(Left(time=5, name=None, **about))
        assert left.flaw == "small"
        ledger.publish(visitor.event(Exited, 5))
    assert len(ledger.endings("door", 5)) == RECENT_VISITS
    assert not ledger.endings("hall", 5) and not ledger.endings("door", 5 + RECENT_S)


def test_people_who_show_no_face_are_counted_but_are_no_fault():
    diagnosis = diagnose([Ending("faceless", "")] * 19 + [Ending("identified", "")])
    assert (diagnosis.grade, diagnosis.finding) == ("ok", "no face was too poor to name")
    assert diagnosis.endings == {"faceless": 19, "identified": 1}
    assert diagnose([Ending("faceless", "")] * 19 + [Ending("unsure", "small")]).grade == "fault"
