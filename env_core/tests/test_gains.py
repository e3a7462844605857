"""A task's own servo gains."""

import numpy as np
import pytest

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.task import Gains


def gains_of(scene):
    return np.stack([scene.model.actuator_gainprm[:, 0], -scene.model.actuator_biasprm[:, 2]], 1)


def test_a_tasks_gains_follow_their_flags_and_change_only_their_joints(make_env):
    scene = make_env("g1-walk", overrides={"gains.waist.kp": "150"}).scene
    expected = gains_of(build_scene(load_robot("g1"), Physics()))
    expected[[scene.joint_names.index(f"waist_{axis}_joint") for axis in ("roll", "pitch")]] = (
        150,
        5,
    )
    np.testing.assert_allclose(gains_of(scene), expected)
    np.testing.assert_allclose(scene.model.actuator_biasprm[:, 1], -expected[:, 0])


@pytest.mark.parametrize(
    ("joints", "message"),
    [("tail", "gains.mine is unused"), (".*", "replaces the robot description's gains")],
)
def test_optional_gains_that_go_unused_or_override_the_description_are_named(joints, message):
    gains = {"mine": Gains(joints, 30.0, 1.0, optional=True)}
    with pytest.warns(UserWarning, match=message):
        build_scene(load_robot("go2"), Physics(), gains=gains)


@pytest.mark.parametrize(
    ("joints", "cause"), [("(", "not a regular expression"), ("calf", "FL_calf_joint")]
)
def test_a_pattern_that_matches_nothing_is_refused(joints, cause):
    with pytest.raises(InputError, match=rf"gains\.mine\.joints must match whole names.*{cause}"):
        build_scene(load_robot("go2"), Physics(), gains={"mine": Gains(joints, 30.0, 1.0)})


@pytest.mark.filterwarnings("ignore:.*replaces the robot description's gains")
def test_flags_add_gains_and_what_they_leave_out_stays(make_env):
    flags = {"all.joints": ".*", "all.kp": "25", "knees.joints": ".*_calf_joint", "knees.kd": "0"}
    scene = make_env(overrides={f"gains.{name}": value for name, value in flags.items()}).scene
    np.testing.assert_allclose(gains_of(scene), [(25, 0.8), (25, 0.8), (25, 0)] * 4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"gains.wasit.kp": 9}, r"set gains\.wasit\.joints.*own entries are: waist"),
        ({"gains.kp": 9}, r"set gains\.NAME\.joints"),
        ({"gains.legs.joints": ".*"}, "needs a kp, a kd or both"),
        ({"gains.legs.joints": ".*", "gains.legs.kp": -1}, "gains.legs.kp cannot be -1"),
        ({"gains.legs.joints": ".*", "gains.legs.kv": 1}, "unknown setting 'gains.legs.kv'"),
    ],
)
def test_gains_flags_that_would_do_nothing_are_refused(make_env, flags, message):
    with pytest.raises(InputError, match=message):
        make_env("g1-walk", overrides=flags)


def test_a_percentage_in_place_of_a_factor_is_named(make_env):
    with pytest.warns(UserWarning, match=r"gains\.scale multiplies by 80 or more"):
        make_env(overrides={"randomisation.gains.scale": "80,100"})
