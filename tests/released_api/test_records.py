"""The classes that only hold values: their fields' names, order and defaults."""

from unittest.mock import ANY

import numpy as np
import pytest

from footfall_console.cli import Command
from footfall_console.stats import RunTitle, Stage, Stats
from footfall_env_core import EngineOptions
from footfall_env_core.backend import Capabilities, Execution, Parameters, PhysicsState
from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.task import Actions, Evaluation
from footfall_env_core.vec_env import EnvSpec, Mirror, StepResult

# The required fields, then the others with their defaults.
RECORDS = [
    (Mirror, "source sign", {}),
    (EnvSpec, "observations joint_names action_limit control_dt max_episode_steps mirrors", {}),
    (StepResult, "obs reward terminated truncated final_obs log", {}),
    (PhysicsState, "qpos qvel joint_torque contact_force_w", {}),
    (Parameters, "friction mass_scale com_offset kp_scale kd_scale", {}),
    (Execution, "device mode", {"reason": "", "versions": {}}),
    (RunTitle, "task algorithm backend", {}),
    (Stage, "name mean_ms", {"children": ()}),
    (Command, "summary run", {}),
    (Actions, "", {"scale": 0.25, "per_motor": False, "max_delay_steps": 0}),
    (Physics, "", {"dt": 0.005, "control_dt": 0.02, "iterations": 10, "collisions": "ground"}),
    (
        EngineOptions,
        "",
        {
            "device": "auto",
            "graph": "auto",
            "contact_capacity": None,
            "worker": False,
            "worker_python": None,
        },
    ),
    (
        Capabilities,
        "engine packages",
        {
            "extra": None,
            "features": {},
            "cuda": False,
            "graphs": False,
            "exact_restore": True,
            "contact_overflow": "error",
            "devices": ANY,
        },
    ),
    (
        Terrain,
        "",
        {
            "friction": 1.0,
            "kinds": (),
            "seed": 0,
            "levels": 6,
            "tile_size": 5.0,
            "easiest": 0.15,
            "slope": 0.35,
            "step_height": 0.1,
            "noise_height": 0.06,
            "heights": None,
            "cell_size": 0.1,
        },
    ),
    (
        Evaluation,
        "events terminations metrics",
        {
            "completion": None,
            "terrain": None,
            "num_envs": 256,
            "duration_s": 10.0,
            "settle_s": 1.0,
            "verdict": "passes",
            "limits": {},
        },
    ),
    (
        Stats,
        "env_steps",
        {
            "total_steps": None,
            "elapsed_s": 0.0,
            "eta_s": None,
            "progress": None,
            "env_steps_per_s": None,
            "updates_per_s": None,
            "updates": 0,
            "episodes": 0,
            "episode_return": None,
            "episode_length": None,
            "training": {},
            "rewards": {},
            "environment": {},
            "timings": (),
            "diagnostics": {},
            "bottleneck": None,
            "checkpoint": None,
        },
    ),
]


@pytest.mark.parametrize(
    ("record", "required", "defaults"), RECORDS, ids=[row[0].__name__ for row in RECORDS]
)
def test_fields_by_position_by_name_and_by_default(record, required, defaults):
    values = {name: object() for name in (*required.split(), *defaults)}
    for built in (record(*values.values()), record(**values)):
        assert {name: getattr(built, name) for name in values} == values
    least = record(*(values[name] for name in required.split()))
    assert {name: getattr(least, name) for name in defaults} == defaults


def test_derived_values():
    spec = EnvSpec({"actor": {"a": 2, "b": 3}}, ("hip", "knee"), (1.0, 1.0), 0.02, 5, {})
    assert (spec.num_actions, spec.width("actor"), spec.width(group="actor")) == (2, 5, 5)
    assert Physics(0.004, 0.02).substeps == 5
    assert Capabilities("Mine", ()).devices() == {"cpu": ""}
    source, sign = Mirror((1, 0), (1.0, -1.0))
    assert (np.array([3, 4])[list(source)] * sign).tolist() == [4, -3]
