import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from streamrec.dynamics import fit
from tests.dynamics.systems import clip, observability, radius

TURN = 0.9 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def basis(random):
    return np.linalg.qr(random.normal(size=(20, 2)))[0]


def spiral(basis, start, frames):
    return np.array([basis @ np.linalg.matrix_power(TURN, k) @ start for k in range(frames)])


def step(model):
    """A, as it acts on frames: the same in every state basis."""
    return model.observation @ model.transition @ model.observation.T


def test_a_noiseless_system_is_recovered_at_its_own_order(basis):
    model = fit([spiral(basis, [1, 0], 12)], 5)
    assert (model.order, model.features) == (2, 20)
    assert_allclose(model.observation.T @ model.observation, np.eye(2), atol=1e-12)
    assert_allclose(step(model), basis @ TURN @ basis.T, atol=1e-12)


def test_the_noises_are_recovered(random, basis):
    states = [np.zeros(2)]
    for push in random.normal(size=(4000, 2)) * [1, 2]:
        states.append(TURN @ states[-1] + push)
    model = fit([states @ basis.T + 0.1 * random.normal(size=(4001, 20))], 2)
    turned = basis.T @ model.observation
    assert_allclose(turned @ model.state_noise @ turned.T, np.diag([1, 4]), atol=0.2)
    assert model.observation_noise == pytest.approx(0.01, rel=0.15)


def test_no_transition_is_fitted_across_runs_or_photos(basis):
    runs = [spiral(basis, [1, 0], 6), spiral(basis, [3, 1], 1), spiral(basis, [-2, 5], 6)]
    assert_allclose(step(fit(runs, 2)), basis @ TURN @ basis.T, atol=1e-12)


def test_unequal_weights_are_no_growth_or_decay(basis):
    model = fit([spiral(basis, [1, 0], 12)], 2, [np.geomspace(0.05, 1, 12)])
    assert_allclose(step(model), basis @ TURN @ basis.T, atol=1e-12)


def test_a_weight_of_two_counts_like_the_run_given_twice(random):
    first, second = random.normal(size=(2, 10, 20))
    weighted = fit([first, second], 3, [np.full(10, 2.0), np.ones(10)])
    repeated = fit([first, first, second], 3)
    assert_allclose(weighted.energy, repeated.energy)
    assert_allclose(step(weighted), step(repeated), atol=1e-12)
    assert weighted.observation_noise == pytest.approx(repeated.observation_noise)


@pytest.mark.parametrize("count", [1, 4])
def test_photos_persist(random, count):
    assert_allclose(fit(list(random.normal(size=(count, 1, 20))), 6).transition, np.eye(count))


def test_directions_that_no_transition_constrains_persist(random):
    face = random.normal(size=128)
    model = fit([clip(random, face, 2), *(clip(random, face, 1) for _ in range(20))], 6)
    assert np.count_nonzero(np.abs(np.linalg.eigvals(model.transition)) > 0.94) >= 5


def test_a_frozen_picture_has_one_state(random):
    model = fit([np.tile(random.normal(size=128).astype(np.float32), (16, 1))], 3)
    assert_allclose(model.transition, [[0.99]])


def test_a_black_picture_gives_a_finite_model():
    model = fit([np.zeros((5, 20), np.uint8)], 3)
    assert model.order == 1
    assert all(np.isfinite(m).all() for m in (model.transition, model.state_noise))
    assert np.float32(model.observation_noise) > 0


def test_growth_is_stabilised_unless_the_plain_fit_is_asked_for():
    run = np.outer(1.3 ** np.arange(8), [1, 2, 3])
    assert_allclose(fit([run], 2).transition, [[0.99]])
    assert_allclose(fit([run], 2, stabilise=False).transition, [[1.3]])


@pytest.mark.parametrize("frames", [2, 3, 4, 6])
def test_a_short_window_is_stable_and_keeps_its_dominant_direction(random, frames):
    for _ in range(200):
        face = random.normal(size=32)
        # Uneven steps, down to a frame that is nearly repeated, give least squares wild poles.
        sizes = 0.4 * random.uniform(size=(frames, 1)) ** 3
        run = face + np.cumsum(sizes * random.normal(size=(frames, 32)), axis=0)
        model = fit([run / np.linalg.norm(run, axis=1, keepdims=True)], 3)
        dominant = observability(model.transition, model.observation, 3)[:, 0]
        steady = np.tile(model.observation[:, 0], 3) / np.sqrt(3)
        assert radius(model.transition) <= 0.99 + 1e-6
        assert model.transition[0, 0] > 0.85
        assert dominant @ steady / np.linalg.norm(dominant) > 0.9


def test_the_mathematics_does_not_load_scipy():
    program = """
import sys, numpy
from streamrec.dynamics import Metric, fit
model = fit([numpy.eye(4) + 1], 2)
Metric("weighted", None, True).compare(model, model)
sys.exit("scipy" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_inertia_counts_as_frames_in_which_nothing_changed(basis):
    run = spiral(basis, [1, 0], 12)
    frozen = [np.array([frame, frame]) for frame in run[:-1]]
    assert_allclose(step(fit([run], 2, inertia=2)), step(fit([run, *frozen * 2], 2)), atol=1e-9)
