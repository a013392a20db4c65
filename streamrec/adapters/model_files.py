"""The default networks: where they are, and how they are fetched."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from streamrec.errors import StreamrecError

OPENCV_ZOO = (
    "https://huggingface.co/opencv/{project}/resolve/main/{file}",
    "https://media.githubusercontent.com/media/opencv/opencv_zoo/"
    "47534e27c9851bb1128ccc0102f1145e27f23f98/models/{project}/{file}",
)
MINIVISION = (
    "https://raw.githubusercontent.com/minivision-ai/{project}/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models/{file}",
)


@dataclass(frozen=True, slots=True)
class ModelFile:
    project: str
    file: str
    licence: str
    sha256: str
    mirrors: Sequence[str] = OPENCV_ZOO

    def is_in(self, folder: Path) -> bool:
        path = folder / self.file
        return path.is_file() and digest(path) == self.sha256

    def find(self, folder: Path) -> Path:
        if not self.is_in(folder):
            raise StreamrecError(
                f"the model {self.file} is missing from {folder}, or damaged. Download it with"
                " `streamrec models`, or set STREAMREC_MODELS to a folder that has it."
            )
        return folder / self.file

    def download(self, folder: Path) -> None:
        """Fetch from the first mirror that has the right bytes."""
        import pooch

        pooch.get_logger().setLevel("ERROR")
        failures = []
        for mirror in self.mirrors:
            url = mirror.format(project=self.project, file=self.file)
            try:
                fetch = pooch.HTTPDownloader(timeout=15)
                pooch.retrieve(url, self.sha256, self.file, folder, downloader=fetch)
            except ValueError:
                failures.append(f"{url} (wrong checksum)")
            except OSError as error:
                failures.append(f"{url} ({error.strerror or type(error).__name__})")
            else:
                (folder / self.file).chmod(0o644)
                return
        raise StreamrecError(
            f"could not download {' or '.join(failures)}. Get it elsewhere and put it in {folder}."
        )


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


YUNET = ModelFile(
    "face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "MIT",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
SFACE = ModelFile(
    "face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    "Apache-2.0",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
MINIFASNET = ModelFile(
    "Silent-Face-Anti-Spoofing",
    "2.7_80x80_MiniFASNetV2.pth",
    "Apache-2.0",
    "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
    MINIVISION,
)
NAMING_MODELS = (YUNET, SFACE)
MODELS = (*NAMING_MODELS, MINIFASNET)
