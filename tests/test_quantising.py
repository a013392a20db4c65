"""SFace in int8 sees what it sees in full precision."""

import numpy as np

from harness import studio
from streamrec.adapters.model_files import SFACE
from streamrec.adapters.networks import Convention, Network
from streamrec.config import Config
from streamrec.recognisers import neural
from streamrec.recognisers.networks import Embedder
from streamrec.recognisers.quantising import read_quantised


def test_embeddings_stay_close_in_good_and_poor_light(models):
    exact = neural.observer(Config(precision="f32"))
    network = Network(SFACE.find(models), Convention("rgb"), "f32", read=read_quantised)
    quick = Embedder(network, neural.SFACE_LENGTHS)
    images = [*studio.man()[::30], studio.woman()]
    images += [image[..., [1, 1, 1]] // 3 for image in images]
    frames = [studio.crops_of([studio.room((image, 40, 100))])[0] for image in images]
    for view in (crops.faces[0].view for crops in frames):
        one, other = exact.observe(view), quick.observe(view)
        assert 0.985 < np.dot(one.vector, other.vector) < 1 - 1e-5
        assert abs(one.strength - other.strength) < 0.05
