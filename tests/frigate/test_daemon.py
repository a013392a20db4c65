"""Labels and links through `streamrec run`, with the history off."""

import time

import numpy as np
import pytest

from harness.commands import in_process
from harness.daemon import Daemon, looped, until
from harness.frigate import PASSWORD, USER, Frigate, event_of
from harness.studio import images_of
from harness.video import film
from harness.webhook import Webhook
from streamrec.history import History, links
from streamrec.history.access import ask_briefly

# Where each stands in the joined picture, as model-labelled.
BOXES = {"left": (0.13, 0.1, 0.24, 0.9), "right": (0.65, 0.18, 0.18, 0.82)}


@pytest.fixture(scope="module")
def pair(data, tmp_path_factory):
    signers = data / "clips/signers"
    left, right = images_of(signers / "signer1/again.mkv"), images_of(signers / "signer3/book.mkv")
    images = [np.hstack(both) for both in zip(left, right, strict=False)][::3]
    return film(tmp_path_factory.mktemp("pair") / "pair.mp4", images + images[::-1])


@pytest.mark.slow
@pytest.mark.parametrize("bodies", [True, False])
def test_each_of_two_people_s_events_gets_its_own_name(tmp_path, data, pair, body_models, bodies):
    gallery = tmp_path / "people.db"
    for name, clip in ("Ada", "signer1/help.mkv"), ("Bob", "signer3/walk.mkv"):
        in_process("enroll", "--gallery", gallery, name, data / "clips/signers" / clip)
    with Frigate(login=True) as frigate:
        url = f"http://{USER}:{PASSWORD}@{frigate.host}"
        keys = {"gallery": gallery, "bodies": bodies, "frigate": url}
        frigate.awake.clear()
        with Daemon(tmp_path, cameras={"door": looped(pair)}, **keys) as daemon:
            for name in "Ada", "Bob":
                daemon.events.ever("identified", name=name)  # while Frigate hangs
            frigate.is_down = True
            frigate.awake.set()
            until(lambda: "status 502" in daemon.worker("frigate").error, "the fault")
            assert daemon.worker("frigate").state == "waiting"

            frigate.is_down, now = False, time.time() + 1
            for side, box in BOXES.items():
                frigate.add(event_of(side, [(now, box), (now + 0.2, box)], now + 1))
            until(lambda: frigate.labels() == {"left": "Ada", "right": "Bob"}, "both labels")
            until(lambda: daemon.worker("frigate").state == "running")
            assert len(frigate.writes) == 2 and daemon.stop() == 0
            assert not any(s in daemon.log for s in (PASSWORD, *frigate.tokens, "Traceback"))

        in_process("forget", "--config", daemon.file, "Ada")
        in_process("rename", "--config", daemon.file, "Bob", "Rob")
        with Daemon(tmp_path, **keys):
            until(lambda: frigate.labels() == {"right": "Rob"}, "the labels to follow")
        assert not daemon.config.history_path.exists()


def test_a_notification_links_to_the_clip(tmp_path, gallery, clip):
    with Frigate() as frigate, Webhook() as phone:
        keys = {"frigate": frigate.url, "notify": {"urls": phone.url(), "pictures": False}}
        with Daemon(tmp_path, gallery=gallery, **keys) as daemon:
            until(lambda: daemon.worker("notify").state == "running")
            until(lambda: ask_briefly(daemon.config, History.state, links.CAMERAS), "the survey")
            daemon.reload(cameras={"door": looped(clip)})
            (sent,) = until(lambda: phone.taken, "the notification")
    link = sent.body.splitlines()[-1]
    assert link.startswith(f"{frigate.url}/api/door/start/") and not sent.picture
