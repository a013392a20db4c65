"""The process that names the faces in snapshots."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from streamrec.adapters.processes import memory_file
from streamrec.api import Pipeline
from streamrec.errors import StreamrecError
from streamrec.web.subprocesses import received_jobs


def main() -> None:
    os.nice(5)  # the cameras come first
    pipeline = None
    for config, snapshot in received_jobs():
        pipeline = pipeline or Pipeline(config=config)
        print(json.dumps(_answer(pipeline, snapshot)), flush=True)


def _answer(pipeline: Pipeline, snapshot: bytes) -> dict[str, Any]:
    with os.fdopen(memory_file("snapshot"), "wb") as file:
        file.write(snapshot)
        file.flush()
        path = Path(f"/proc/self/fd/{file.fileno()}")
        try:
            return {"faces": [asdict(face) for face in pipeline.identify(path)]}
        except StreamrecError as error:
            return {"error": str(error).replace(str(path), "the picture"), "code": "refused"}


if __name__ == "__main__":
    main()
