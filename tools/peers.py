"""What people would run in streamrec's place: python -m tools.peers LOOP MODELS VIDEO.

All decode with PyAV on one thread, and convert only the frames that they look at.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import av
import cv2

from harness.degrade import Image

TUNED_RATE, TUNED_WIDTH = 5, 640
MIN_SCORE = 0.7
STIR = 15  # grey levels

Look = Callable[[Image], object]


def opencv(yunet: Path, sface: Path) -> Look:
    detector = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320), MIN_SCORE)
    recogniser = cv2.FaceRecognizerSF.create(str(sface), "")

    def look(image: Image) -> object:
        detector.setInputSize(image.shape[1::-1])
        _, faces = detector.detect(image)
        found = () if faces is None else faces
        return [recogniser.feature(recogniser.alignCrop(image, face)) for face in found]

    return look


def openvino(yunet: Path, sface: Path, precision: str) -> Look:
    """The same loop on streamrec's networks, to tell the runtime's gain from the design's."""
    from streamrec.protocol.messages import View
    from streamrec.recognisers.networks import MIN_FACE_PX, SFACE_CONVENTION, Embedder, YuNet
    from streamrec.video.pictures import StillPicture

    finder, embedder = YuNet(yunet, precision), Embedder(sface, SFACE_CONVENTION, precision)

    def look(image: Image) -> object:
        picture = StillPicture(image)
        faces = finder.scan(picture, (0, 0, *picture.size), MIN_FACE_PX)
        return [embedder.observe(View(image, f.landmarks, 1)) for f in faces if f.score > MIN_SCORE]

    return look


def gated(look: Look) -> Look:
    """Looks only while a face is in view, or the picture has changed since the last look."""
    before, busy = None, True

    def look_if_stirred(image: Image) -> object:
        nonlocal before, busy
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        if busy or cv2.absdiff(small, before).max() > STIR:
            before, busy = small, bool(look(image))
        return busy

    return look_if_stirred


def run(loop: str, models: Path, video: str, precision: str) -> None:
    cv2.setNumThreads(1)
    files = [next(models.glob(f"*{name}*.onnx")) for name in ("yunet", "sface")]
    look = None
    if loop != "floor":
        look = openvino(*files, precision) if loop == "openvino" else opencv(*files)
    if loop == "gated":
        look = gated(look)
    with av.open(video, options={"rtsp_transport": "tcp"}) as container:
        stream, looked = container.streams.video[0], None
        decoder = stream.codec_context
        decoder.thread_count = 1
        width = decoder.width if loop == "stock" else min(decoder.width, TUNED_WIDTH)
        size = {"width": width, "height": decoder.height * width // decoder.width}
        for frame in container.decode(stream):
            slot = frame.time if loop == "stock" else int(frame.time * TUNED_RATE)
            if look and slot != looked:
                looked = slot
                look(frame.to_ndarray(format="bgr24", threads=1, **size))


if __name__ == "__main__":
    run(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
