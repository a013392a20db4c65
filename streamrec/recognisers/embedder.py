"""Observes a face as the embedding of its aligned crop."""

from pathlib import Path

import numpy as np

from streamrec.adapters.networks import Convention, Network
from streamrec.protocol.messages import View
from streamrec.recognisers.neural import SFACE_INPUT
from streamrec.stages.pixels import align
from streamrec.stages.recogniser import Observation

SFACE_CONVENTION = Convention(*SFACE_INPUT)


class Embedder:
    def __init__(self, path: Path, convention: Convention, precision: str) -> None:
        self._network = Network(path, convention, precision)

    def observe(self, view: View) -> Observation:
        outputs = self._network(align(view.crop, view.landmarks, self._network.side))
        embedding = next(iter(outputs.values())).ravel().astype(np.float64)
        return embedding / max(float(np.linalg.norm(embedding)), 1e-12)
