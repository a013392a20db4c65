"""Opens a camera or a file with FFmpeg, and says why when it cannot."""

import os
from pathlib import Path
from typing import Any, cast

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from streamrec.adapters.video.address import shown, spellings
from streamrec.config import Camera
from streamrec.errors import StreamrecError

OPEN_TIMEOUT, READ_TIMEOUT = 8.0, 3.0

_NETWORK = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # Probing for the frame rate costs seconds, and we go by timestamps anyway.
    "fpsprobesize": "0",
    "analyzeduration": "500000",
}
# PyAV 18, the last for Python 3.11, refuses a title that is not UTF-8 unless it is told otherwise.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


class LoginRefused(StreamrecError):
    pass


class Source:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self.name = shown(camera.source)
        self._is_device = "://" not in camera.source and Path(camera.source).is_char_device()
        self.is_file = "://" not in camera.source and not self._is_device

    def open(self) -> InputContainer:
        camera = self._camera
        first, *others = spellings(camera)
        try:
            return self._open(first, camera.hardware_decoder)
        except LoginRefused:
            if not others:
                raise
            return self._open(others[0], camera.hardware_decoder)

    def _open(self, source: str, hardware: str | None) -> InputContainer:
        try:
            hwaccel = HWAccel(hardware, allow_software_fallback=False) if hardware else None
            opened = av.open(source, hwaccel=hwaccel, **_ANY_METADATA, **self._options())
            return cast(InputContainer, opened)
        except (av.FFmpegError, RuntimeError, ValueError) as error:
            if not hardware:
                raise self.explain(error) from None
            cause = getattr(error, "strerror", error)
        self._open(source, None).close()  # this raises if the source is at fault
        raise StreamrecError(f"{self.name}: hardware_decoder {hardware} fails here: {cause}")

    def _options(self) -> dict[str, Any]:
        if self.is_file or self._is_device:
            return {"format": "v4l2" if self._is_device else None}
        # FFmpeg would send even a camera on the local network through a proxy.
        os.environ.pop("http_proxy", None)
        return {"options": _NETWORK, "timeout": (OPEN_TIMEOUT, READ_TIMEOUT)}

    def explain(self, error: Exception) -> StreamrecError:
        # Only `strerror` is safe to show: the rest of the exception quotes the URL.
        match error:
            case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
                return LoginRefused(f"{self.name}: the camera refused the user name or password")
            case av.HTTPNotFoundError():
                return StreamrecError(f"{self.name}: the camera has no stream at this path")
            case av.ExitError():
                return StreamrecError(f"{self.name}: the camera does not answer")
            case av.InvalidDataError() | av.EOFError():
                return StreamrecError(f"{self.name}: not a video, or a damaged one")
        return StreamrecError(f"{self.name}: {getattr(error, 'strerror', 'cannot be opened')}")
