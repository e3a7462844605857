"""An edit to a task takes effect, or a message names it."""

import numpy as np
import pytest

from footfall_env_core import InputError, load_task, make, settings
from footfall_env_core.term import Termination
from footfall_env_core.terms import costs


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("task.rewards['gait'].swing_height = 0.12", r"Set parameters\['swing_height'\]"),
        ("task.rewards['tilt'].wieght = -50.0", "Did you mean 'weight'"),
        ("task.episode_length_s = 3.0", "Did you mean 'episode_s'"),
        ("task.physics.timestep = 0.01", "attribute of Physics"),
        ("task.terrain.fricton = 0.5", "Did you mean 'friction'"),
        ("task.actions.scales = 0.5", "Did you mean 'scale'"),
        ("task.evaluation.duration = 5", "Did you mean 'duration_s'"),
        ("task.rewards['gait'].parameters['swing_hight'] = 0.1", "Did you mean 'swing_height'"),
        ("del task.rewards['gait'].parameters['offsets']", "needs a value for 'offsets'"),
        ("task.rewards['mine'] = costs.tilt", r"rewards\['mine'\] is of type function"),
        ("task.rewards['mine'] = Termination(costs.tilt)", r"Termination. Make it with Reward"),
        ("task.evaluation.metrics['mine'] = costs.tilt", r"Make it with Metric"),
        ("task.rewards = list(task.rewards.values())", "must be a dictionary"),
        ("task.rewards['action-rate'] = task.rewards['tilt']", "would share a flag"),
        ("task.rewards['tilt'].weight = np.ones(2)", "rewards.tilt.weight cannot be"),
        ("task.evaluation.limits['fall_rat'] = 0.1", "Did you mean 'fall_rate'"),
    ],
)
def test_an_edit_that_would_be_ignored_is_refused(edit, message):
    names = {"task": load_task("go2-walk"), "costs": costs, "Termination": Termination, "np": np}
    with pytest.raises(InputError, match=message):
        exec(f"{edit}\nmake(task)", names | {"make": make})


def test_names_with_hyphens_and_numpy_numbers_are_settings():
    task = load_task("go2-walk")
    task.rewards["my-tilt"] = task.rewards.pop("tilt")
    task.rewards["gait"].weight = np.float32(1.5)
    task.rewards["bounce"].weight = np.float64(-2)
    task.events["command"].parameters["limits"] = tuple(np.ones(3))
    settings.override(task, {"rewards.my_tilt.weight": "-1", "episode_s": np.int64(4)})
    values = settings.flatten(task)
    paths = ("rewards.my-tilt.weight", "rewards.gait.weight", "rewards.bounce.weight", "episode_s")
    assert [repr(values[path]) for path in paths] == ["-1.0", "1.5", "-2.0", "4.0"]
    assert repr(values["events.command.limits"]) == "(1.0, 1.0, 1.0)"
