"""The estimator's process."""

import secrets

from streamrec.daemon.intake import serve
from streamrec.daemon.worker import Outlet, Worker
from streamrec.pipeline import Pipeline
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops
from streamrec.protocol.topics import TOPICS


def estimate(worker: Worker) -> None:
    # The matcher must not take our tracks for those of the estimator before us.
    stage = Pipeline(config=worker.job.config).estimator(first_id=secrets.randbits(48))
    tap, outlet = worker.tap, Outlet(worker, queue=200)

    def handle(message: Crops | CameraChanged) -> None:
        results = stage.handle(message)
        tap.listen()  # the tap comes first, so that a stop leaves no event without its frame
        for seen in [message, *results] if isinstance(message, Crops) else results:
            tap.send(TOPICS[seen.type], seen)
        for result in results:
            outlet.send(result)

    serve(worker, Crops, handle)
