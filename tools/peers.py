"""What people would run in streamrec's place: python -m tools.peers LOOP MODELS VIDEO.

| loop | what it does |
|---|---|
| gated | 5 frames a second, 640 px wide, on OpenVINO, and only while something moves |
| rough | the same, and it never runs the decoder's loop filter, so its pictures are inexact |
| int8 | gated, and handed streamrec's quantised embedder |
| opencv | 5 frames a second, 640 px wide, on OpenCV 4 |
| floor | decoding alone |

All decode with PyAV on one thread, a batch of packets at a time, which keeps the caches warm.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import av
import cv2
import numpy as np

TUNED_FPS, TUNED_PX = 5, 640
MIN_SCORE = 0.7
GATE_CELLS, GATE_LEVELS = 160, 15

Look = Callable[[av.VideoFrame], object]  # true if it found a face


def opencv(yunet: Path, sface: Path) -> Look:
    detector = cv2.FaceDetectorYN.create(str(yunet), "", (320, 320), MIN_SCORE)
    recogniser = cv2.FaceRecognizerSF.create(str(sface), "")

    def look(frame: av.VideoFrame) -> object:
        width, height = _fitted(frame, TUNED_PX)
        image = frame.to_ndarray(format="bgr24", width=width, height=height, threads=1)
        detector.setInputSize((width, height))
        _, faces = detector.detect(image)
        found = () if faces is None else faces
        return [recogniser.feature(recogniser.alignCrop(image, face)) for face in found]

    return look


def openvino(yunet: Path, sface: Path, int8: bool = False) -> Look:
    """The detector is compiled for the one size, and the planes are shrunk before conversion."""
    from streamrec.adapters.networks import Convention, Network, read_onnx
    from streamrec.protocol.messages import View
    from streamrec.recognisers.networks import Embedder, detect
    from streamrec.recognisers.neural import SFACE_INPUT
    from streamrec.recognisers.quantising import read_quantised
    from streamrec.stages.recogniser import strongest

    read = read_quantised if int8 else read_onnx
    embedder = Embedder(Network(sface, Convention(*SFACE_INPUT), "auto", read=read))
    detector, canvas = None, None

    def look(frame: av.VideoFrame) -> object:
        nonlocal detector, canvas
        width, height = _fitted(frame, TUNED_PX)
        if detector is None:
            canvas = np.zeros((-height // 32 * -32, -width // 32 * -32, 3), np.uint8)
            detector = Network(yunet, Convention(), "auto", canvas.shape[:2])
        sizes = (width, height), *[(width // 2, height // 2)] * 2
        pairs = zip(frame.planes, sizes, strict=True)
        planes = [cv2.resize(_plane(plane), size).ravel() for plane, size in pairs]
        packed = np.concatenate(planes).reshape(-1, width)
        canvas[:height, :width] = cv2.cvtColor(packed, cv2.COLOR_YUV2BGR_I420)
        faces = strongest(detect(detector, canvas, (0, 0, *canvas.shape[1::-1])))
        return [
            embedder.observe(View(canvas, f.landmarks, 1)) for f in faces if f.score > MIN_SCORE
        ]

    return look


def gated(look: Look) -> Look:
    """Looks only while a face is in view, or the Y plane has changed since the last look."""
    before, busy = None, True

    def look_if_stirred(frame: av.VideoFrame) -> object:
        nonlocal before, busy
        sampled = cv2.resize(_plane(frame.planes[0]), _fitted(frame, 2 * GATE_CELLS))
        small = cv2.resize(sampled, None, fx=0.5, fy=0.5)
        if busy or cv2.norm(small, before, cv2.NORM_INF) > GATE_LEVELS:
            before, busy = small, bool(look(frame))
        return busy

    return look_if_stirred


def _plane(plane: av.video.plane.VideoPlane) -> np.ndarray:
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))


def _fitted(frame: av.VideoFrame, longest_px: int) -> tuple[int, int]:
    width = min(frame.width, longest_px)
    return width, frame.height * width // frame.width // 2 * 2


def frames(video: str, rough: bool) -> Iterator[av.VideoFrame]:
    options = {"rtsp_transport": "tcp", "fpsprobesize": "0"} if "://" in video else {}
    with av.open(video, container_options=options) as container:
        stream, batch, looked = container.streams.video[0], [], None
        decoder = stream.codec_context
        decoder.thread_count = 1
        decoder.options = {"skip_loop_filter": "all"} if rough else {}
        for packet in container.demux(stream):
            batch.append(packet)
            slot = int((packet.dts or 0) * stream.time_base * TUNED_FPS)
            if slot != looked:
                decoded = []
                for due in batch:
                    decoder.skip_frame = "DEFAULT" if due is packet else "NONREF"
                    decoded = decoder.decode(due) or decoded
                batch, looked = [], slot
                yield from decoded[-1:]


def run(loop: str, models: Path, video: str) -> None:
    cv2.setNumThreads(1)
    files = [next(models.glob(f"*{name}*.onnx")) for name in ("yunet", "sface")]
    look = {
        "gated": lambda: gated(openvino(*files)),
        "rough": lambda: gated(openvino(*files)),
        "int8": lambda: gated(openvino(*files, int8=True)),
        "opencv": lambda: opencv(*files),
        "floor": lambda: bool,
    }[loop]()
    for frame in frames(video, rough=loop == "rough"):
        look(frame)


if __name__ == "__main__":
    run(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
