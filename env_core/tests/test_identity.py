import numpy as np
import pytest

from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.identity import body_signature, robot_difference, signature_difference


def scene_of(robot="go2", **physics):
    return build_scene(load_robot(robot), Physics(**physics))


def test_physics_and_the_roots_place_do_not_make_another_robot():
    theirs = scene_of(collisions="feet")
    theirs.model.body_pos[1] += 1
    assert robot_difference(theirs, scene_of()) == ""
    assert signature_difference(body_signature(theirs), scene_of()) == ""


def test_a_robot_of_another_build_is_told_by_its_names_or_its_size():
    g1, go2 = scene_of("g1"), scene_of()
    assert robot_difference(g1, go2).startswith("with the joints left_hip_pitch_joint, ")
    assert signature_difference(body_signature(g1), go2) == "with another number of bodies"


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("body_mass", 5, "since the mass of FL_hip is 5 there and 0.678 here"),
        (
            "body_pos",
            (0.1934, -0.0465, 0),
            "since the offset of FL_hip is 0.1934 -0.0465 0 there and 0.1934 0.0465 0 here",
        ),
    ],
)
def test_the_first_body_that_differs_is_named(field, value, words):
    theirs, ours = scene_of(), scene_of()
    getattr(theirs.model, field)[2] = value
    assert robot_difference(theirs, ours) == words
    assert signature_difference(body_signature(theirs), ours) == words


def test_the_signature_is_the_array_that_checkpoints_hold():
    scene = scene_of()
    signature = body_signature(scene)
    assert signature.dtype == np.float32
    expected = [*scene.model.body_mass[1:], *scene.model.body_pos[2:].flat]
    np.testing.assert_array_equal(signature, np.float32(expected))
