"""Times the Python API, the HTTP API and the commands, on small and large inputs.

    python -m tools.benchmark_features DATA [stills | feed | commands]...

The history has a benchmark of its own.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from urllib.request import Request, urlopen

import av
import cv2

from harness.commands import COMMAND
from harness.daemon import Daemon, until
from harness.rtsp import free_port
from streamrec import Pipeline, web
from streamrec.config import Config, folders
from tools.benchmark_loops import cpu, opencv4
from tools.tables import Table, show

LAPS = 9
MANY_PEOPLE = 1000


def least_ms(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    laps = []
    for _ in range(LAPS):
        start = clock()
        work()
        laps.append(clock() - start)
    return 1000 * min(laps)


def time_opencv(photo: str) -> None:
    """Runs in a process that has OpenCV 4."""
    yunet, sface = (str(next(folders.models().glob(f"*{name}*"))) for name in ("yunet", "sface"))
    image = cv2.imread(photo)
    detector = cv2.FaceDetectorYN.create(yunet, "", image.shape[1::-1], 0.75)
    recogniser = cv2.FaceRecognizerSF.create(sface, "")

    def identify() -> object:
        _, faces = detector.detect(image)
        found = () if faces is None else faces
        return [recogniser.feature(recogniser.alignCrop(image, face)) for face in found]

    print(least_ms(identify))


def frames(video: Path) -> tuple[list, float]:
    """As BGR arrays, with their rate."""
    with av.open(video) as container:
        rate = float(container.streams.video[0].average_rate)
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)], rate


def run(*arguments: object) -> tuple[float, float]:
    """A command's seconds by the clock, and its CPU seconds."""
    start = time.monotonic()
    cpu_s, _ = cpu([*COMMAND, *map(str, arguments)])
    return time.monotonic() - start, cpu_s


class Features:
    def __init__(self, data: Path, cache: Path, scratch: Path) -> None:
        self._data, self._cache, self._scratch = data, cache, scratch
        self._clip = data / "clips/signers/signer3/book.mkv"

    def stills(self) -> Table:
        """Milliseconds for one picture: of CPU, and by the clock for a JPEG over HTTP."""
        yield "picture", "faces", "OpenCV", "`identify`", "ratio", "1,000 enrolled", "HTTP"
        one, many = (Pipeline(config=Config(gallery=path)) for path in (self._one, self._many[0]))
        with Daemon(self._scratch / "daemon", gallery=self._one, web=free_port()) as daemon:
            until(lambda: daemon.worker("web").state == "running")
            origin, token = web.link(daemon.config).split("/#token=")
            for about, image in self._pictures().items():
                cv2.imwrite(photo := self._scratch / "photo.jpg", image)
                image, theirs = cv2.imread(photo), self._opencv_ms(photo)
                ours, among_many = (least_ms(partial(p.identify, image)) for p in (one, many))
                headers = {"Authorization": f"Bearer {token}"}
                request = Request(f"{origin}/api/recognise", photo.read_bytes(), headers)
                served = least_ms(lambda: json.load(urlopen(request)), time.monotonic)  # noqa: B023
                label = f"{about}, {image.shape[1]}×{image.shape[0]}"
                ratio = f"{theirs / ours:.1f}"
                yield label, len(one.identify(image)), theirs, ours, ratio, among_many, served

    def feed(self) -> Table:
        """CPU milliseconds for each second of video, with every frame fed and already decoded."""
        yield "video", "1 enrolled", "1,000 enrolled"
        scenes = self._data / "scenes"
        for video in (scenes / "bottles.mp4", self._clip, scenes / "portal.mp4"):
            images, rate = frames(video)
            costs = []
            for gallery in (self._one, self._many[0]):
                pipeline = Pipeline(config=Config(gallery=gallery))
                pipeline.feed(self._portrait, 0, "loading the networks")
                start = time.process_time()
                for number, image in enumerate(images):
                    pipeline.feed(image, number / rate)
                costs.append(1000 * (time.process_time() - start) * rate / len(images))
            yield video.name, *costs

    def commands(self) -> Table:
        """Seconds, start-up included."""
        yield "command", "by the clock", "CPU"
        yield "`enroll --people`, 10 people", *self._enrolled(10)[1:]
        yield "`enroll --people`, 1,000 people", *self._many[1:]
        for path in (self._clip, self._data / "clips/signers", self._data / "walks"):
            count = sum(file.suffix in (".mp4", ".mkv") for file in [path, *path.rglob("*")])
            yield f"`find`, clips: {count}", *run("find", "-g", self._one, "Ada", path)

    def _pictures(self) -> dict:
        signer, portal = frames(self._clip)[0][20], frames(self._data / "scenes/portal.mp4")[0]
        return {
            "a portrait": self._portrait,
            "a webcam": signer,
            "a crowd": portal[540],
            "an empty door": portal[0],
            "enlarged webcam": cv2.resize(signer[60:420], (1920, 1080)),
            "enlarged crowd": cv2.resize(portal[540], (4000, 3000)),
        }

    def _opencv_ms(self, photo: Path) -> float:
        code = f"from {__spec__.name} import time_opencv; time_opencv({str(photo)!r})"
        command = ["env", f"PYTHONPATH={opencv4(self._cache)}", sys.executable, "-c", code]
        return float(subprocess.check_output(command))

    @cached_property
    def _portrait(self):
        return cv2.imread(self._data / "news/clear/n0000/1.jpg")

    @cached_property
    def _one(self) -> Path:
        run("enroll", "-g", gallery := self._scratch / "one.db", "Ada", self._clip)
        return gallery

    @cached_property
    def _many(self) -> tuple[Path, float, float]:
        return self._enrolled(MANY_PEOPLE)

    def _enrolled(self, count: int) -> tuple[Path, float, float]:
        """Three photos each. Whoever has only one gets it mirrored and darkened too."""
        folder, gallery = self._scratch / f"people{count}", self._scratch / f"people{count}.db"
        for person in islice(sorted((self._data / "news/clear").iterdir()), count):
            photos = [cv2.imread(path) for path in sorted(person.iterdir())]
            photos += [photos[0][:, ::-1], photos[0] // 4 * 3]
            (folder / person.name).mkdir(parents=True)
            for number, photo in enumerate(photos[:3]):
                cv2.imwrite(folder / person.name / f"{number}.jpg", photo)
        return gallery, *run("enroll", "-g", gallery, "--people", folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=["commands", "stills", "feed"])
    parser.add_argument("--cache", type=Path, default=Path(".cache/benchmark"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        features = Features(options.data.absolute(), options.cache.absolute(), Path(scratch))
        for name in options.sections:
            section = getattr(features, name)
            show(name, section.__doc__, section(), ".1f" if name == "commands" else ".0f")


if __name__ == "__main__":
    main()
