"""A network's buffers can be given back between two calls."""

import numpy as np
import pytest

from streamrec.adapters.model_files import YUNET
from streamrec.adapters.networks import ANY_SIZE, Convention, Network


@pytest.mark.parametrize("size", [ANY_SIZE, (96, 96)])
def test_a_network_answers_the_same_after_its_buffers_are_freed(models, size):
    network = Network(YUNET.find(models), Convention(), "auto", size)
    image = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    before = {name: output.copy() for name, output in network(image).items()}
    Network.free_buffers()
    np.testing.assert_equal(network(image), before)
