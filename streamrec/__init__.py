"""Tells other programs who is in view of a camera. docs/python.md describes `Pipeline`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamrec.api import Pipeline as Pipeline
    from streamrec.errors import StreamrecError as StreamrecError
    from streamrec.pipeline.identification import Face as Face

__version__ = "0.3.0"

# Imported on first use, since a program that only subscribes has neither NumPy nor OpenCV.
_MODULES = {"Face": "pipeline.identification", "Pipeline": "api", "StreamrecError": "errors"}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'streamrec' has no attribute {name!r}")
        return getattr(import_module(f"streamrec.{_MODULES[name]}"), name)
