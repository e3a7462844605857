"""NVIDIA's PhysX, which runs in a worker process under an interpreter of its own.

Collision, friction, joint limits and servos are PhysX's own. `stage`, `articulation` and `servos`
depart from Isaac Lab's settings, so that a model moves in the air as it does on the other engines.
These differences remain:

- A servo is held to its limit by the torque that it would have at the end of a substep, where
  MuJoCo goes by the start. They agree within the limit and at it, but not in a step that crosses.
- A heightfield is a mesh with no thickness. Ellipsoids, cylinders and meshes are hulls of at most
  64 points.
- On a GPU, the state goes through the host at each step.
- A worker that is killed leaves `ovphysx-*` folders in the temporary directory (30 MB on rough
  ground), and two small files in /dev/shm.

An environment for `engine.worker_python` needs the requirements in `physx_process.ENVIRONMENT`.
"""
