"""Says what a file is, where it holds motion of a kind that Footfall does not read."""

from collections.abc import Collection

from footfall_env_core.errors import InputError

_RETARGET = "Retarget it to the robot first, with GMR for example."
_EXPORT = "Save its root pose and joint angles as a CSV."
_SIGNATURES = {
    b"version https://git-lfs": "a Git LFS pointer, not the clip. Fetch that with `git lfs pull`.",
    b"Kaydara FBX": "an FBX animation. Export it as a BVH, with Blender for example.",
    b"\x04\x22\x4d\x18": "compressed with LZ4. Save it again with another of joblib's methods.",
}
_SMPL_KEYS = {"poses", "betas", "pose_body", "body_pose", "smpl_params_global"}
_ROBOT_KEYS = {"joint_pos", "dof_pos", "dof", "dof_positions"}


def check_start(start: bytes) -> None:
    for signature, what in _SIGNATURES.items():
        if start.startswith(signature):
            raise InputError(f"it is {what}")
    if start.lstrip().startswith(b"{") and (b'"Frames"' in start or b'"FrameDuration"' in start):
        raise InputError(
            f"it is a JSON clip in the layout of DeepMimic and of quadruped AMP. {_EXPORT}"
        )


def check_keys(keys: Collection[str]) -> None:
    """Refuse a PyTorch or SMPL file, by a dictionary's keys or the names in an archive."""
    if any(str(key).endswith("/data.pkl") for key in keys):
        raise InputError(
            f"it is a PyTorch file, like ProtoMotions' .motion, and may run code. {_EXPORT}"
        )
    if _SMPL_KEYS.intersection(keys) and not _ROBOT_KEYS.intersection(keys):
        raise InputError(f"it is a human's motion, in the SMPL form that AMASS uses. {_RETARGET}")
