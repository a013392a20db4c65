"""A camera's process."""

import logging
import math
import os
import secrets
import time
from dataclasses import replace

import zmq

from streamrec.adapters.bus import Socket, waiting
from streamrec.daemon.preloading import free_buffers, preloaded
from streamrec.daemon.worker import Outlet, Worker
from streamrec.errors import StreamrecError
from streamrec.pipeline import StageFactory
from streamrec.protocol import topics
from streamrec.protocol.codec import decode
from streamrec.protocol.events import CameraChanged
from streamrec.protocol.messages import Crops, Settled
from streamrec.protocol.monitoring import Preview
from streamrec.stages.media import Snapshots, scene_jpeg
from streamrec.stages.recogniser import Frame
from streamrec.stages.schedule import Activity
from streamrec.video.address import sub_camera
from streamrec.video.feed import Feed, Lull
from streamrec.video.reader import Reader
from streamrec.video.substream import PreviewFrame, Stayed, StreamProblem, TwoFeeds

PREVIEW_FPS, PREVIEW_PX = 8, 640

log = logging.getLogger(__name__)


def capture(worker: Worker) -> None:
    os.nice(_niceness(worker.job.camera_count))
    watch = _Watch(worker)
    try:
        while True:
            watch.step()
    except StreamrecError as error:
        watch.sign_off(str(error))
        raise
    except SystemExit:
        watch.sign_off("stopped")
        raise


def _niceness(cameras: int) -> int:
    """On a full machine, many captures would starve the estimator that they all need.

    So together they weigh as much as two processes. Each step of niceness is a factor of 1.25.
    """
    return min(max(math.ceil(math.log(cameras / 2, 1.25)), 0), 10)


class _Watch:
    def __init__(self, worker: Worker) -> None:
        config, self._name = worker.job.config, worker.job.name
        self._worker, self._tap = worker, worker.tap
        camera, pipeline = config.cameras[self._name], StageFactory(config)
        pipeline.recogniser = preloaded(config)
        # The estimator must not take our tracks for those of the process before us.
        self._stage = pipeline.capture(self._name, camera, first_id=secrets.randbits(48))
        self._topic, self._previewed = topics.preview(self._name), 0
        self._snapshots = Snapshots()
        self._was_visited = False  # since the buffers were last freed
        self._outlet = Outlet(worker, queue=8)
        worker.beat()
        self._main = Feed(self._name, Reader(camera), time)
        self._feed: Feed | TwoFeeds = self._main
        self._answers: Socket | None = None
        if camera.substream:
            assert worker.job.inlet
            topic = topics.settled(self._name)
            self._answers = worker.bus.connect(
                zmq.SUB, worker.job.inlet, [topic], reconnect_ivl=1000
            )
            reader = Reader(sub_camera(camera, camera.substream), every_frame=True)
            sub = Feed(self._name, reader, time)
            networks, scheduler = pipeline.sub_stream_networks(camera), self._stage.scheduler
            self._feed = TwoFeeds(self._main, sub, time, camera, networks, scheduler)

    def step(self) -> None:
        worker = self._worker
        self._hear_answers()
        for item in self._feed.take(self._stage.idle, timeout=worker.until_beat()):
            match item:
                case Frame():
                    self._send(self._stage.handle(item), item)
                    self._preview(item)
                case Lull(frame):
                    self._send(self._stage.handle_lull(frame), frame)
                case Stayed(stay, picture):
                    self._send_stay(self._stage.handle_stay(stay, picture))
                case PreviewFrame(frame):
                    self._preview(frame)
                case CameraChanged():
                    self._announce(item)
                case StreamProblem(""):
                    log.info("camera %s has both its streams again", self._name)
                case StreamProblem(problem):
                    worker.complain(problem)
        if not worker.until_beat():
            self._beat()

    def sign_off(self, reason: str) -> None:
        down = CameraChanged(time=time.time(), camera=self._name, up=False, reason=reason)
        self._outlet.send(down)

    def _hear_answers(self) -> None:
        """Whoever watches the preview wants boxes that keep up, so then nobody is settled."""
        for _, answer in waiting(self._answers)[-1:] if self._answers else ():
            if not self._tap.wants(self._topic):
                self._stage.scheduler.settling.answer = decode(answer, Settled)

    def _send(self, messages: list[Crops], frame: Frame) -> None:
        self._was_visited |= bool(messages)
        for crops in messages:
            if self._main.is_catching_up:
                crops = replace(crops, held=max(time.time() - frame.time, 0))
            self._tap.listen()
            wanted = self._tap.wants(topics.PICTURES)
            self._outlet.send(self._snapshots.add_to(crops, frame.picture) if wanted else crops)
        self._worker.finished(frame.time)

    def _send_stay(self, messages: list[Crops]) -> None:
        for crops in messages:
            self._outlet.send(replace(crops, held=max(time.time() - crops.time, 0)))

    def _preview(self, frame: Frame) -> None:
        slot = int(frame.time * PREVIEW_FPS)
        if self._tap.wants(self._topic) and slot != self._previewed:
            self._previewed = slot
            small = scene_jpeg(frame.picture, PREVIEW_PX)
            self._tap.send(self._topic, Preview(self._name, frame.time, frame.picture.size, small))

    def _announce(self, state: CameraChanged) -> None:
        self._worker.camera_up = state.up
        self._worker.fault = None if state.up else self._feed.fault
        self._worker.beat()  # first, or `status` could lag behind the event
        self._outlet.send(state)

    def _beat(self) -> None:
        worker, feed, main = self._worker, self._feed, self._main
        worker.counts.update(frames=main.received, dropped=main.dropped)
        main.received = main.dropped = 0
        worker.beat()
        self._tap.listen()
        if self._was_visited and self._stage.scheduler.activity is not Activity.TRACKING:
            self._was_visited = False
            free_buffers(worker.job.config)
        # Said again and again, it shows that we are alive, and informs a stage that has restarted.
        if feed.state:
            self._outlet.send(replace(feed.state, time=time.time()))
