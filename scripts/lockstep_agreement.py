"""The agreement table of docs/engines.md: `uv run scripts/lockstep_agreement.py`.

Each task runs on MuJoCo with random actions. Every state is then stepped once on both engines.

Large errors come from grazing contacts: a contact's damper acts in full from the first nanometre of
overlap. Heightfields have more, since every triangle adds a contact that can graze. There, a
capsule's contact can also be placed differently, or MuJoCo can reach its iteration cap.
"""

import numpy as np

from footfall_env_core import EngineOptions, make, registry
from footfall_env_core.backend import Floats, PhysicsState

TASKS = ("go2-walk", "g1-walk", "g1-track", "go2-walk-rough", "g1-walk-rough")
ENVS, STEPS, LARGE = 256, 200, 0.05
NUDGES, NUDGE_M = 6, 1e-6


def measure(task: str) -> str:
    clips = {"motion.files": ["stepping"]} if "track" in task else {}
    ids, rng = np.arange(ENVS), np.random.default_rng(0)
    with make(task, "mujoco", ENVS, overrides=clips) as env:
        engines = {
            name: registry.load_backend(name)(env.scene, ENVS, 1, EngineOptions())
            for name in ("mujoco", "lockstep")
        }

        def step(name: str, qpos: Floats) -> Floats:
            engines[name].reset(ids, qpos, env.records["qvel"])
            engines[name].step(env.records["target"])
            engines[name].read(state := PhysicsState.zeros(env.scene, ENVS))
            return state.qvel

        env.reset()
        for engine in engines.values():
            engine.set_parameters(ids, env.parameters())
        errors, explained = [], 0
        for _ in range(STEPS):
            env.step(rng.uniform(-1, 1, (ENVS, env.num_actions)))
            qpos = env.records["qpos"].astype(float)
            theirs = step("mujoco", qpos)
            errors.append(np.abs(step("lockstep", qpos) - theirs).max(axis=1))
            if (is_large := errors[-1] > LARGE).any():
                # Would MuJoCo itself have done as differently, from a micrometre away?
                nudges = np.zeros((NUDGES, *qpos.shape))
                nudges[..., :3] = np.vstack((np.eye(3), -np.eye(3)))[:, None] * NUDGE_M
                own = np.max([np.abs(step("mujoco", qpos + n) - theirs) for n in nudges], (0, 2))
                explained += int((is_large & (own > errors[-1] / 2)).sum())
    median, high, worst = np.quantile(errors, (0.5, 0.99, 1))
    large = int((np.array(errors) > LARGE).sum())
    return f"| {task} | {median:.0e} | {high:.0e} | {worst:.1g} | {large} | {explained} |"


if __name__ == "__main__":
    for name in TASKS:
        print(measure(name), flush=True)
