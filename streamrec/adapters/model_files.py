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

MEGVII = ("https://github.com/Megvii-BaseDetection/{project}/releases/download/0.1.1rc0/{file}",)
OPEN_MODEL_ZOO = (
    "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1/"
    "{project}/FP16/{file}",
)


@dataclass(frozen=True, slots=True)
class ModelFile:
    project: str
    file: str
    licence: str
    sha256: str
    mirrors: Sequence[str] = OPENCV_ZOO
    other_export: str = ""  # the SHA-256 of one that is accepted too, but never downloaded

    def is_in(self, folder: Path) -> bool:
        path = folder / self.file
        return path.is_file() and digest(path) in (self.sha256, self.other_export)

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
YOLOX = ModelFile(
    "YOLOX",
    "yolox_nano.onnx",
    "Apache-2.0",
    "c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d",
    MEGVII,
    other_export="4903c9058f6e2553834e9905be1ae5d67e262cb6321964dbc57a49edc6fa10da",
)
_REID = "person-reidentification-retail-0288"
REID, REID_WEIGHTS = (
    ModelFile(_REID, f"{_REID}.{suffix}", "Apache-2.0", sha256, OPEN_MODEL_ZOO)
    for suffix, sha256 in (
        ("xml", "0d5021c772e603dce69d9ef2e326ecf0a43234cc8b4c5bb5e8aa566f090bdb51"),
        ("bin", "08e24c2f1dd976ff8e1f667b93db2950ac8db8da09e163e1ca6463b82d1dbc42"),
    )
)
NAMING_MODELS = (YUNET, SFACE)
BODY_MODELS = (YOLOX, REID, REID_WEIGHTS)
MODELS = (*NAMING_MODELS, MINIFASNET, *BODY_MODELS)
