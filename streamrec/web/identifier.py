"""The process that names the faces in snapshots, for as long as its standard input is open.

It reads a pickled config and then pickled pictures, and answers each with one line of JSON.
"""

import json
import os
import pickle
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamrec.adapters.processes import memory_file
from streamrec.api import Pipeline
from streamrec.errors import StreamrecError
from streamrec.video.photos import holds_photo


def main() -> None:
    os.nice(5)  # the cameras come first
    with suppress(EOFError), Pipeline(config=pickle.load(sys.stdin.buffer)) as pipeline:
        while True:
            print(json.dumps(_answer(pipeline, pickle.load(sys.stdin.buffer))), flush=True)


def _answer(pipeline: Pipeline, snapshot: bytes) -> dict[str, Any]:
    with os.fdopen(memory_file("snapshot"), "wb") as file:
        file.write(snapshot)
        file.flush()
        path = Path(f"/proc/self/fd/{file.fileno()}")
        try:
            if not holds_photo(path):
                raise StreamrecError(f"{path}: not a photo, or a damaged one")
            return {"faces": [asdict(face) for face in pipeline.identify(path)]}
        except StreamrecError as error:
            return {"error": str(error).replace(str(path), "the picture"), "code": "refused"}


if __name__ == "__main__":
    main()
