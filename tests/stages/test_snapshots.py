"""When capture adds a picture of the scene."""

import numpy as np

from streamrec.protocol.messages import Crops, TrackletCrop
from streamrec.stages.media import REFRESH_S, Snapshots
from streamrec.video.pictures import StillPicture


def test_someone_who_stays_is_shown_again_in_case_the_first_snapshot_was_lost():
    snapshots, picture = Snapshots(), StillPicture(np.zeros((90, 160, 3), np.uint8))
    face = TrackletCrop(id=1, box=(0, 0, 30, 30), seen=True, breaks=0, view=None)
    frames = [Crops("door", time, (face,) * (time < 12)) for time in range(20)]
    taken = [crops.time for crops in frames if snapshots.add_to(crops, picture).snapshot]
    assert taken == [0, REFRESH_S, 2 * REFRESH_S]
