import dataclasses
import itertools
import warnings
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from footfall_env_backends.conformance import reference, scenes
from footfall_env_backends.engines.lockstep.backend import LockstepBackend
from footfall_env_backends.engines.mujoco import MujocoBackend
from footfall_env_core.backend import EngineOptions, Parameters, PhysicsState
from footfall_env_core.physics import Box, Physics, Terrain
from footfall_env_core.robots import Motor, Robot, load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.scene.model_files import pin_inertias


@dataclasses.dataclass
class Batch:
    """Envs of one scene, each with a state, targets and parameters of its own."""

    scene: object
    qpos: np.ndarray
    qvel: np.ndarray
    targets: np.ndarray
    parameters: Parameters

    def __getitem__(self, ids):
        parameters = Parameters(*(values[ids] for values in self.parameters))
        return Batch(self.scene, self.qpos[ids], self.qvel[ids], self.targets[ids], parameters)

    def start(self, engine=LockstepBackend, threads=1, **options):
        ids = np.arange(len(self.qpos))
        backend = engine(self.scene, len(ids), threads, EngineOptions(**options))
        backend.set_parameters(ids, self.parameters)
        backend.reset(ids, self.qpos, self.qvel)
        return backend

    def advance(self, backend, steps=1):
        for _ in range(steps):
            backend.step(self.targets)
        backend.read(state := PhysicsState.zeros(self.scene, len(self.qpos)))
        return state

    def run(self, steps=1, **options):
        return self.advance(self.start(**options), steps)

    def run_mj_step(self, steps=1):
        return reference.simulate(
            self.scene, self.qpos, self.qvel, self.targets, steps, self.parameters
        )

    def count_contacts(self):
        """For each env, its count of contacts with the ground and of those within the robot."""
        model, counts = self.scene.model, []
        data = mujoco.MjData(model)
        for data.qpos[:] in self.qpos:
            mujoco.mj_forward(model, data)
            within = (model.geom_bodyid[data.contact.geom] > 0).all(axis=1)
            counts.append(((~within).sum(), within.sum()))
        return np.array(counts).T


def random_parameters(scene, count, rng):
    parameters = Parameters.nominal(scene, count)
    parameters.friction[:] = rng.uniform(0.3, 1.5, count)
    parameters.com_offset[:] = rng.uniform(-0.01, 0.01, parameters.com_offset.shape)
    for scales in (parameters.mass_scale, parameters.kp_scale, parameters.kd_scale):
        scales[:] = rng.uniform(0.7, 1.4, scales.shape)
    return parameters


@pytest.fixture(scope="session")
def rollout():
    """States that a robot passes through on MuJoCo, as it flails, falls and lies."""

    def roll(scene, envs=16, steps=60, start=None, flail=0.6, every=4):
        rng = np.random.default_rng(0)
        qpos = np.tile(scene.standing_qpos, (envs, 1)) if start is None else start
        qvel = rng.uniform(-1, 1, (envs, scene.model.nv)).astype(np.float32)
        rest = qpos[:, 7:].copy()
        batch = Batch(scene, qpos, qvel, rest.copy(), random_parameters(scene, envs, rng))
        backend, visited = batch.start(MujocoBackend), []
        for step in range(steps):
            state = batch.advance(backend)
            if step % every == 0:
                batch.targets[:] = rest + rng.uniform(-flail, flail, rest.shape)
                visited.append((state.qpos, state.qvel, batch.targets.copy()))
        backend.close()
        parameters = Parameters(*(np.concatenate([p] * len(visited)) for p in batch.parameters))
        return Batch(scene, *map(np.concatenate, zip(*visited, strict=True)), parameters)

    return roll


@pytest.fixture(scope="session")
def tumbling_g1(rollout):
    return rollout(scenes.with_self_friction(scenes.slippery()), steps=80)


@pytest.fixture(scope="session")
def slippery_g1(rollout):
    return rollout(scenes.slippery(), steps=80)


@pytest.fixture(scope="session")
def tumbling_down_stairs(rollout):
    """States of a robot that starts on a turned flight, and flails until it falls."""

    def roll(robot, envs=16, collisions="ground"):
        (cos, sin), rng = (np.cos(0.4), np.sin(0.4)), np.random.default_rng(0)
        steps = [
            Box(cos * 0.15 * k, sin * 0.15 * k, 4 - 0.3 * k, 4, top=0.15 * (k + 1), yaw=0.4)
            for k in range(12)
        ]
        scene = build_scene(load_robot(robot), Physics(collisions=collisions), Terrain(boxes=steps))
        start = np.tile(scene.standing_qpos, (envs, 1))
        along, yaw = rng.uniform(-1.5, 0.5, envs), rng.uniform(-3, 3, envs)
        start[:, :2] = np.outer(along, (cos, sin))
        start[:, 2] += 0.15 * np.ceil((along + 2.25) / 0.3)
        start[:, 3], start[:, 6] = np.cos(yaw / 2), np.sin(yaw / 2)
        return rollout(scene, envs, start=start, flail=0.3)

    return roll


@pytest.fixture
def scene_of(tmp_path):
    """Builds the scene of a robot from the MJCF inside its `mujoco` element."""
    names = itertools.count()

    def build(mjcf, terrain=None, **physics):
        path = tmp_path / f"robot-{next(names)}.xml"
        spec = mujoco.MjSpec.from_string(f'<mujoco><compiler angle="radian"/>{mjcf}</mujoco>')
        pin_inertias(spec, spec.compile())  # The reference can only scale those that are stated.
        path.write_text(spec.to_xml())
        motors = (
            [Motor(".*", torque=8.0, armature=0.01, kp=20.0, kd=0.5)] if spec.joints[1:] else []
        )
        with warnings.catch_warnings(action="ignore"):  # of odd options and limits, which are meant
            return build_scene(Robot(str(path), ["foot"], motors), Physics(**physics), terrain)

    return build


@pytest.fixture
def at_rest():
    """A batch with an env at each of these poses of the root."""

    def place(scene, poses):
        qpos = np.tile(scene.model.qpos0, (len(poses), 1)).astype(np.float32)
        qpos[:, :7] = poses
        qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
        qvel = np.zeros((len(poses), scene.model.nv), np.float32)
        return Batch(scene, qpos, qvel, qpos[:, 7:].copy(), Parameters.nominal(scene, len(poses)))

    return place


@pytest.fixture(scope="session")
def shapes():
    """MJCF for one shape of each kind, with the asset that the mesh needs."""
    corners = " ".join(
        f"{x * 0.09} {y * 0.07} {z * 0.05 * (1.2 if x > 0 else 1)}"
        for x, y, z in itertools.product((-1, 1), repeat=3)
    )
    return SimpleNamespace(
        asset=f'<asset><mesh name="wedge" vertex="{corners}"/></asset>',
        geoms={
            "sphere": 'type="sphere" size="0.05"',
            "capsule": 'type="capsule" size="0.04 0.08"',
            "box": 'type="box" size="0.09 0.07 0.05"',
            "cylinder": 'type="cylinder" size="0.07 0.05"',
            "ellipsoid": 'type="ellipsoid" size="0.09 0.07 0.05"',
            "mesh": 'type="mesh" mesh="wedge"',
        },
    )


def random_tree(rng, geoms):
    """MJCF with branches, welded bodies, several joints on a body, and every joint setting."""

    def numbers(low, high, count=1):
        return " ".join(f"{x:.4f}" for x in rng.uniform(low, high, count))

    def sometimes(text):
        return text if rng.random() < 0.4 else ""

    def softness(suffix=""):
        direct = f"-{numbers(500, 3000)} -{numbers(30, 90)}"
        solref = direct if rng.random() < 0.3 else f"{numbers(0.005, 0.05)} {numbers(0.7, 1.3)}"
        parts = [(0.5, 0.9), (0.9, 0.97), (0.001, 0.02), (0.2, 0.8), (1, 4)]
        solimp = " ".join(numbers(*part) for part in parts)
        return sometimes(f'solref{suffix}="{solref}" solimp{suffix}="{solimp}"')

    def joint(name):
        settings = [
            f'pos="{numbers(-0.03, 0.03, 3)}"',
            f'range="{numbers(-0.6, -0.2)} {numbers(0.2, 0.6)}" {softness("limit")}',
            f'ref="{numbers(-0.15, 0.15)}"',
            f'damping="{numbers(0, 0.4, 3)}"',
            f'stiffness="{numbers(0, 5, 3)}" springref="{numbers(-0.5, 0.5)}"',
            f'frictionloss="{numbers(0.1, 1.5)}" {softness("friction")}',
            f'actuatorfrcrange="{numbers(-6, -2)} {numbers(2, 6)}"',
        ]
        chosen = " ".join(map(sometimes, settings))
        return f'<joint name="{name}" axis="{numbers(-1, 1, 3)}" {chosen}/>'

    def body(name, depth):
        hinges = rng.choice([0, 1, 1, 1, 2]) if depth > 1 else 1
        joints = "".join(joint(f"{name}_{i}") for i in range(hinges))
        place = f'pos="{numbers(-0.05, 0.05, 3)}" quat="{numbers(-1, 1, 4)}"'
        geom = f"<geom {rng.choice(geoms)} {place} {softness()}/>"
        branches = rng.choice([0, 1, 1, 2]) if depth < 4 else 0
        children = "".join(body(f"{name}{i}", depth + 1) for i in range(branches))
        offset = rng.normal(size=3)
        offset = " ".join(map(str, 0.22 * offset / np.linalg.norm(offset)))
        return f'<body pos="{offset}" quat="{numbers(-1, 1, 4)}">{joints}{geom}{children}</body>'

    limbs = "".join(body(f"limb{i}", 1) for i in range(rng.integers(1, 4)))
    root = '<joint type="free" ' + sometimes('damping="0.3" armature="0.02"') + "/>"
    return f'<worldbody><body>{root}<geom name="foot" size="0.08"/>{limbs}</body></worldbody>'


@pytest.fixture
def tumbling_tree(rollout, scene_of, shapes):
    """States of a new random tree, made of these kinds of shape, as it falls and flails."""

    def roll(rng, kinds, collisions):
        mjcf = random_tree(rng, [shapes.geoms[kind] for kind in kinds])
        scene = scene_of(shapes.asset * ("mesh" in kinds) + mjcf, collisions=collisions)
        start = np.tile(scene.model.qpos0, (4, 1)).astype(np.float32)
        start[:, 2], start[:, 3:7] = 0.7, rng.normal(size=(4, 4))
        start[:, 3:7] /= np.linalg.norm(start[:, 3:7], axis=1, keepdims=True)
        return rollout(scene, 4, steps=60, start=start, flail=1.0, every=5)

    return roll
