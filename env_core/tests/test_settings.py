import pytest

from footfall_env_core import InputError, load_task
from footfall_env_core.settings import flatten, override


@pytest.mark.parametrize(
    ("path", "typed", "value"),
    [
        ("physics.dt", "5e-3", 0.005),
        ("physics.iterations", "20", 20),
        ("rewards.tilt.weight", "-.5", -0.5),
        ("randomisation.friction.bounds", ".5,1.5", (0.5, 1.5)),
        ("rewards.gait.weight", 2, 2.0),
        ("rewards.gait.swing_height", "0.08", 0.08),
        ("randomisation.friction.bounds", "0.5, 1", (0.5, 1.0)),
        ("randomisation.friction.bounds", [0.5, 1], (0.5, 1.0)),
        ("randomisation.push.enabled", "false", False),
        ("reward_floor", "none", None),
    ],
)
def test_values_are_read_as_their_fields_type(path, typed, value):
    task = load_task("go2-walk")
    override(task, {path: typed})
    assert flatten(task)[path] == value
    assert type(flatten(task)[path]) is type(value)


@pytest.mark.parametrize(
    ("path", "typed", "message"),
    [
        ("physics.iterations", "1.5", "expected int"),
        ("physics.collisions", "some", "choose from feet, ground, all"),
        ("rewards.gait.weight", "nan", "finite"),
        ("rewards.track_velocity.std", 0, "> 0"),
        ("randomisation.friction.bounds", "1,0.5", "lower end first"),
        ("randomisation.friction.bounds", "1", "length 2"),
        ("evaluation.duration_s", 1, "unknown setting"),
    ],
)
def test_a_bad_value_is_named_and_nothing_is_set(path, typed, message):
    task = load_task("go2-walk")
    with pytest.raises(InputError, match=message) as caught:
        override(task, {"episode_s": 1.0, path: typed})
    assert path in str(caught.value)
    assert flatten(task) == flatten(load_task("go2-walk"))
