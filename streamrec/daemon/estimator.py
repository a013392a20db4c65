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
        results = stage.handle(message)
        tap.listen()  # the tap comes first, so that a stop leaves no event without its frame
        for result in results:
            if isinstance(message, Crops) and isinstance(result, Models):
                result = replace(result, held=message.held)
                # A recording holds no whole frame.
                tap.send(TOPICS["crops"], replace(message, snapshot=b""))
            tap.send(TOPICS[result.type], result)
            if isinstance(message, Crops) and isinstance(result, Models) and tap.wants(PICTURES):
                outlet.send(observed.add_to(result, message))
            else:
                outlet.send(result)

    serve(worker, Crops, handle)
