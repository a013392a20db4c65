"""Cameras and video files, through PyAV."""

from streamrec.video.decoder import Decoder, frames_of
from streamrec.video.stream import Stream

__all__ = ["Decoder", "Stream", "frames_of"]
