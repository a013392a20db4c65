"""The estimator's process."""

import secrets
from dataclasses import replace

from streamrec.daemon.intake import serve
from streamrec.daemon.worker import Outlet, Worker
from streamrec.pipeline import StageFactory
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Models
from streamrec.protocol.topics import PICTURES, TOPICS
from streamrec.stages.media import ObservedViews


def estimate(worker: Worker) -> None:
    # The matcher must not take our tracks for those of the estimator before us.
    stage = StageFactory(worker.job.config).estimator(first_id=secrets.randbits(48))
    tap, outlet = worker.tap, Outlet(worker, queue=200)
    observed = ObservedViews()

    def handle(message: Crops | CameraChanged) -> None:
        (result,) = stage.handle(message)
        tap.listen()  # the tap comes first, so that a stop leaves no event without its frame
        if isinstance(message, Crops) and isinstance(result, Models):
            models = replace(result, held=message.held)
            tap.send(TOPICS["crops"], replace(message, snapshot=b""))  # a recording holds no frame
            tap.send(TOPICS["models"], models)
            outlet.send(observed.add_to(models, message) if tap.wants(PICTURES) else models)
        else:
            tap.send(TOPICS["camera"], result)
            outlet.send(result)

    serve(worker, Crops, handle)
