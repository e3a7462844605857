"""Snapshots of a made-up run of typical size, for tests and for the programs that they start."""

import math
from dataclasses import replace

from footfall_console.stats import RunTitle, Stage, Stats

TITLE = RunTitle("go2-walk", "ppo", "mujoco")

ENV_STEP = Stage(
    "env_step",
    18.4,
    (
        Stage("apply_action", 0.21),
        Stage("physics", 14.9),
        Stage("transition", 1.9, (Stage("read", 0.7), Stage("evaluate", 1.1))),
        Stage("reset", 0.6, (Stage("backend_apply", 0.45),)),
        Stage("observe", 0.62),
    ),
)
UPDATE = Stage("update", 6.2, (Stage("sample", 0.5), Stage("critic", 3.9), Stage("actor", 1.6)))
SYNC = (Stage("trainer", 27.5, (Stage("policy", 2.1), ENV_STEP, Stage("store", 0.3), UPDATE)),)
ASYNC = (
    Stage("learner", 21.3, (Stage("drain", 0.8), Stage("wait_for_data", 14.0), UPDATE)),
    Stage("collector", 21.3, (Stage("policy", 2.1), ENV_STEP, Stage("send", 0.3))),
)


def snapshot(second=100, **changes):
    learnt = 1 - math.exp(-second / 40)
    wobble = math.sin(second * 1.7)
    stats = Stats(
        env_steps=second * 37_200,
        total_steps=10_000_000,
        elapsed_s=second,
        eta_s=269.0 - second,
        progress=second / 269,
        env_steps_per_s=37_200 + 2_500 * wobble,
        updates_per_s=30.4,
        updates=30 * second,
        episodes=61 * second,
        episode_return=31 * learnt + 0.4 * wobble,
        episode_length=987.0 * learnt,
        training={
            "policy_loss": -0.0042 + 0.001 * wobble,
            "value_loss": 0.4 * (1.03 - learnt),
            "entropy": 14 - 9 * learnt,
            "kl": 0.011 + 0.002 * wobble,
            "learning_rate": 1e-3 * (1.1 - learnt),
            "clip_fraction": 0.18,
            "explained_variance": 0.97 * learnt,
            "grad_norm": 1.4 + 0.1 * wobble,
        },
        rewards={
            "track_lin_vel": 1.32 * learnt,
            "track_ang_vel": 0.61 * learnt,
            "upright": 0.48,
            "feet_air_time": 0.093,
            "pose": 0.31,
            "lin_vel_z": -0.041,
            "ang_vel_xy": -0.087,
            "action_rate": -0.24,
            "joint_torques": -0.052,
            "joint_acc": -0.11,
            "joint_limits": -3.1e-6,
            "feet_slip": -0.018,
            "collision": -0.0007,
            "termination": -0.002,
        },
        environment={
            "termination/fell": 0.9 * (1 - learnt),
            "termination/timeout": learnt,
            "velocity_error": 0.55 - 0.45 * learnt,
            "yaw_rate_error": 0.4 - 0.3 * learnt,
            "terrain_level": 3.2 * learnt,
            "nonfinite_resets": 0,
        },
        timings=SYNC,
        diagnostics={
            "threading layer": "tbb",
            "threads": "8 env, 4 torch",
            "execution": "eager: this backend runs on the CPU",
            "device": "cpu",
            "envs": "1024",
            "replay fill": "42%",
            "policy lag": "1.3 updates",
        },
        bottleneck="physics takes 54% of a step: give it more threads with --threads, "
        "or try a GPU backend",
        checkpoint="runs/go2-walk/ppo-001/checkpoints/step-003720000.pt",
    )
    return replace(stats, **changes)
