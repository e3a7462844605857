import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import rotations


@pytest.fixture
def quats():
    drawn = np.vstack([np.random.default_rng(0).normal(size=(30, 4)), np.eye(4), -np.eye(4)[:1]])
    return (drawn / np.linalg.norm(drawn, axis=1, keepdims=True)).reshape(5, 7, 4)


def test_matrices_are_mujocos(quats):
    for quat, matrix in zip(quats[0], rotations.to_matrix(quats)[0], strict=True):
        mujoco.mju_quat2Mat(expected := np.empty(9), quat)
        assert matrix.tobytes() == expected.tobytes()


def test_products_and_turned_points_agree_with_matrices_and_broadcast(quats):
    matrices, point = rotations.to_matrix(quats), (0.1, -2.0, 0.5)
    product = rotations.multiply(quats, quats[0])
    assert_allclose(rotations.to_matrix(product), matrices @ matrices[0], atol=1e-14)
    assert_allclose(rotations.between(quats, product), np.tile(quats[0], (5, 1, 1)), atol=1e-14)
    assert_allclose(rotations.rotate(quats, point), matrices @ point, atol=1e-14)


def test_a_rotation_vector_takes_the_shorter_way_to_the_same_rotation(quats):
    turns = rotations.to_rotation_vector(quats)
    assert np.linalg.norm(turns, axis=-1).max() <= np.pi
    again = rotations.from_rotation_vector(turns)
    assert_allclose(rotations.to_matrix(again), rotations.to_matrix(quats), atol=1e-14)
