import json
import math

import numpy as np
import pytest

from footfall_env_core import InputError, load_task, registry, settings
from footfall_env_core.migrations import first_release
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.task.description import describe, rebuild
from footfall_env_core.term import Reward


def through_json(task):
    description, code = describe(task)
    return rebuild(json.loads(json.dumps(description)), code), code


def resolved(task):
    """What the settings leave out: each term's function, arrays and functions of the scene."""
    scene = build_scene(load_robot(task.robot), task.physics)
    for term in (*task.terms(), *task.for_evaluation().terms()):
        values = term.parameters | {key: vars(term).get(key) for key in ("width", "mirror")}
        yield term.function, {k: v(scene) if callable(v) else v for k, v in values.items()}


@pytest.mark.parametrize(
    "name",
    [  # Finding the fallen poses takes seconds.
        pytest.param(name, marks=[pytest.mark.slow] if name.endswith("-getup") else [])
        for name in registry.names(registry.TASKS)
    ],
)
def test_a_built_in_task_is_described_whole_by_data(name):
    """A lambda in a built-in task fails this. Give it a public name, or a public factory."""
    task = load_task(name)
    again, code = through_json(task)
    assert code == {}
    assert settings.flatten(again) == settings.flatten(task)
    np.testing.assert_equal(list(resolved(again)), list(resolved(task)))


@pytest.mark.parametrize("name", first_release.task_descriptions())
def test_a_task_of_the_first_release_still_builds(name):
    task = rebuild(first_release.task_descriptions()[name])
    task.robot = str(first_release.robot_file(task.robot))
    settings.override(task, {})
    assert len(list(resolved(task))) > 50


def test_users_code_is_pointed_to_and_their_data_is_kept():
    def mine(env, table, limit=math.inf):
        return min(table[0], limit)

    task = load_task("go2-walk")
    task.rewards["mine"] = Reward(mine, np.float32(0.5), table=np.arange(3, dtype=np.int16))
    task.terrain.heights = np.eye(3, dtype=np.float32)
    again, code = through_json(task)
    assert code == {"/rewards/mine/function": mine}
    term = again.rewards["mine"]
    assert (term.function, term.weight, term.parameters["limit"]) == (mine, 0.5, math.inf)
    np.testing.assert_array_equal(term.parameters["table"], np.arange(3, dtype="i2"), strict=True)
    np.testing.assert_array_equal(again.terrain.heights, task.terrain.heights, strict=True)
    with pytest.raises(InputError, match="no longer defines rewards/mine/function"):
        rebuild(describe(task)[0])


def test_a_function_that_this_version_lacks_is_named():
    text = json.dumps(describe(load_task("go2-walk"))[0]).replace("costs:tilt", "costs:lean")
    with pytest.raises(InputError, match=r"uses terms\.costs:lean"):
        rebuild(json.loads(text))


@pytest.mark.parametrize(
    "name",
    [
        "system.files:os.mkdir",
        "system.files:atomic_write",
        "terms.gait:np.save",
        "terms.gait:observation",
        "terms.gait:_lift",
        "term:inspect",
        "term:enabled",
        "terms.terrain:height_scan",
    ],
)
def test_a_description_calls_nothing_but_public_factories(name, tmp_path):
    with pytest.raises(InputError, match=r"public terms|no factory"):
        rebuild({"call": name, "arguments": [str(tmp_path / "made")]})
    assert not any(tmp_path.iterdir())


def test_a_description_names_nothing_but_public_functions():
    with pytest.raises(InputError, match="public terms"):
        rebuild({"function": "system.files:os.mkdir"})
