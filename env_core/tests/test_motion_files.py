import io
import os
import pickle
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, limits, vectors
from footfall_env_core.clips import generated
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.files import find_motion_files, load_file
from footfall_env_core.clips.loading import load_clips
from footfall_env_core.clips.poser import Poser
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene

SAMPLES = Path(__file__).parents[3] / "shared" / "motions"
needs_samples = pytest.mark.skipif(
    not SAMPLES.exists(), reason="the sample clips are not beside this checkout"
)
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
ROOT_COLUMNS = ["root_pos_x", "root_pos_y", "root_pos_z", "qx", "qy", "qz", "qw"]


@pytest.fixture(scope="module")
def poser():
    return Poser(build_scene(load_robot("g1"), Physics()))


@pytest.fixture(scope="module")
def qpos(poser):
    """Twelve frames of stepping, turned to face between the axes."""
    qpos = generated.stepping(poser).qpos[60:84:2].copy()
    turn = vectors.from_axis_angle((0, 0, 1), 0.9)
    qpos[:, :3] = np.transpose(vectors.rotate(turn, qpos[:, :3].T))
    qpos[:, 3:7] = np.transpose(vectors.multiply(turn, qpos[:, 3:7].T))
    return qpos


@pytest.fixture(scope="module")
def load(poser, tmp_path_factory):
    """Saves text, bytes, or a dictionary as npz or pkl, and loads it."""
    folder = tmp_path_factory.mktemp("clips")

    def save_and_load(content, suffix=".csv", **options):
        path = folder / f"clip{suffix}"
        if isinstance(content, dict) and suffix == ".npz":
            np.savez(path, **content)
        else:
            content = pickle.dumps(content) if isinstance(content, dict) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        (clip,) = load_file(path, poser, ClipOptions(**options))
        return clip

    return save_and_load


def xyzw(qpos):
    return qpos[:, [0, 1, 2, 4, 5, 6, 3, *range(7, 36)]]


def as_csv(table):
    return "\n".join(",".join(f"{value:.8f}" for value in row) for row in table) + "\n"


def breadth_first(poser):
    """Isaac's order of bodies: by depth, and then as the model lists them."""
    parents = poser.robot[0]["body_parent"]
    depth = [0] * len(parents)
    for body in range(1, len(parents)):
        depth[body] = depth[parents[body]] + 1
    return np.argsort(depth, kind="stable")


def as_npz(layout, qpos, poser):
    pos, quat = poser.derive(["body_pos_w", "body_quat_w"], qpos)
    joints, names = qpos[:, 7:], {}
    joint_names, body_names = np.array(poser.scene.joint_names), np.array(poser.scene.body_names)
    if layout == "beyondmimic":
        order = breadth_first(poser)
        pos, quat, joints = pos[:, order], quat[:, order], joints[:, order[1:] - 1]
    if layout in ("unilab", "holosoma"):
        pos, quat = np.insert(pos, 0, 0, axis=1), np.insert(quat, 0, (1, 0, 0, 0), axis=1)
    if layout == "holosoma":
        joints, names = qpos, {"joint_names": joint_names, "body_names": ["world", *body_names]}
    if layout == "motrixlab":
        pos, quat, joints = pos[:, ::-1], quat[:, ::-1][..., [1, 2, 3, 0]], joints[:, ::-1]
        names = {
            "joint_names": joint_names[::-1].astype(object),
            "body_names": body_names[::-1],
            "schema_version": 1,
        }
    return {"fps": [25], "joint_pos": joints, "body_pos_w": pos, "body_quat_w": quat, **names}


def as_gmr(qpos):
    return {
        "fps": np.float64(29.876),
        "root_pos": qpos[:, :3],
        "root_rot": xyzw(qpos)[:, 3:7],
        "dof_pos": np.asfortranarray(qpos[:, 7:]),
        "link_body_list": None,
    }


def as_asap(qpos, names=("jump",), protocol=4, compress=0, **extras):
    without_wrists = np.delete(qpos[:, 7:], [19, 20, 21, 26, 27, 28], axis=1)
    clip = extras | {
        "root_trans_offset": qpos[:, :3],
        "dof": np.asfortranarray(without_wrists, np.float32),
        "root_rot": xyzw(qpos)[:, 3:7],
        "fps": 30,
    }
    file = io.BytesIO()
    joblib.dump(dict.fromkeys(names, clip), file, compress, protocol)
    return file.getvalue()


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_asap_pickles_load_with_straight_wrists(load, qpos, protocol):
    clip = load(as_asap(qpos, protocol=protocol, labels=np.array(["a", None])), ".pkl")
    assert (clip.format, clip.fps) == ("asap", 30)
    assert_allclose(clip.qpos, qpos, atol=1e-6)
    assert clip.warnings == ("its 23 joints were read as all but the wrists, which stay at zero.",)


def test_an_asap_pickle_gives_each_of_its_clips_or_the_one_named(poser, qpos, tmp_path):
    (path := tmp_path / "all.pkl").write_bytes(as_asap(qpos, ("../kick", "jump")))
    kick, jump = load_file(path, poser, ClipOptions())
    assert (kick.name, jump.name) == (".._kick", "jump")
    assert_allclose([kick.qpos, jump.qpos], [qpos, qpos], atol=1e-6)
    assert [clip.name for clip in load_file(Path(f"{path}:jump"), poser, ClipOptions())] == ["jump"]
    with pytest.raises(InputError, match=r"jmup.*jump"):
        load_file(Path(f"{path}:jmup"), poser, ClipOptions())


@pytest.mark.parametrize("compress", ["zlib", "gzip", "bz2", "xz", "lzma"])
def test_a_compressed_pickle_loads_within_the_size_limit(load, qpos, compress, monkeypatch):
    packed = as_asap(qpos, compress=compress, padding=np.zeros(10**4))
    assert_allclose(load(packed, ".pkl").qpos, qpos, atol=1e-6)
    with pytest.raises(InputError, match="truncated"):
        load(packed[:-20], ".pkl")
    monkeypatch.setattr(limits, "LARGEST_CLIP_FILE_BYTES", 20_000)
    with pytest.raises(InputError, match="the part that was unpacked takes"):
        load(packed, ".pkl")


def test_a_gmt_pickle_is_checked_against_its_own_bodies(load, qpos, poser):
    at_origin = changed(qpos, np.s_[:, :7], (0, 0, 0, 1, 0, 0, 0))
    bodies = {
        "local_body_pos": poser.derive(["body_pos_w"], at_origin)[0],
        "link_body_list": list(poser.scene.body_names),
    }
    gmt = as_gmr(qpos) | {"dof_pos": np.delete(qpos[:, 7:], [19, 20, 21, 26, 27, 28], axis=1)}
    for data in (gmt, gmt | bodies):
        clip = load(data, ".pkl")
        assert_allclose(clip.qpos, qpos, atol=1e-9)
        assert (clip.format, "--robot" in clip.warnings[0]) == ("gmt", data is gmt)
    # Unitree's own 23 joints keep the wrists' roll, and drop two of the waist's.
    unitree = {"dof_pos": np.delete(qpos[:, 7:], [13, 14, 20, 21, 27, 28], axis=1)}
    with pytest.raises(InputError, match="'local_body_pos' does not follow"):
        load(gmt | bodies | unitree, ".pkl")
    with pytest.raises(InputError, match="far past its limits"):
        load(gmt | {"dof_pos": np.full((12, 23), -1.0)}, ".pkl")


def test_an_amp_npz_loads_by_its_names(load, qpos, poser):
    pos, quat = poser.derive(["body_pos_w", "body_quat_w"], qpos)
    bodies = [0, 19, 26, 12, 6]
    data = {
        "fps": 60,
        "dof_names": poser.scene.joint_names[::-1],
        "dof_positions": qpos[:, :6:-1],
        "body_names": [*np.array(poser.scene.body_names)[bodies], "rubber_hand"],
        "body_positions": np.insert(pos[:, bodies], 5, 9.0, axis=1),
        "body_rotations": quat[:, [*bodies, 0]],
    }
    clip = load(data, ".npz")
    assert (clip.format, clip.fps, clip.warnings) == ("amp", 60, ())
    assert_allclose(clip.qpos, qpos, atol=1e-6)


@pytest.mark.parametrize("layout", ["mjlab", "beyondmimic", "unilab"])
def test_an_npz_may_hold_only_some_bodies(load, qpos, poser, layout):
    data = as_npz(layout, qpos, poser)
    some = [0, 1, *range(6, 30, 2)]
    data |= {key: data[key][:, some] for key in ("body_pos_w", "body_quat_w")}
    assert_allclose(load(data, ".npz").qpos, qpos, atol=1e-6)
    with pytest.raises(InputError, match="does not follow"):
        load(data | {"joint_pos": data["joint_pos"][:, ::-1]}, ".npz")


def test_a_soma_csv_has_centimetres_degrees_and_euler_angles(load, qpos, poser):
    root = [f"root_{kind}{axis}" for kind in ("translate", "rotate") for axis in "XYZ"]
    header = ",".join(["Frame", *root, *(f"{name}_dof" for name in poser.scene.joint_names)])
    angles = np.tile((10, -20, 130), (12, 1))
    table = np.column_stack([range(12), 100 * qpos[:, :3], angles, np.degrees(qpos[:, 7:])])
    clip = load(f"{header}\n{as_csv(table)}")
    assert (clip.format, clip.fps) == ("soma", 120)
    assert "120 fps was assumed" in clip.warnings[0]
    # SciPy's Rotation.from_euler("xyz", (10, -20, 130), degrees=True), which SOMA writes with
    quat = (0.400898, 0.193054, 0.004682, 0.895539)
    assert_allclose(clip.qpos, changed(qpos, np.s_[:, 3:7], quat), atol=1e-5)


def torch_archive():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("walk/data.pkl", b"")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "suffix", "message"),
    [
        ({"poses": np.zeros((9, 156)), "betas": np.zeros(16)}, ".npz", "SMPL.*Retarget"),
        ({"body_pose": np.zeros((9, 69))}, ".pkl", "SMPL.*Retarget"),
        (torch_archive(), ".motion", "ProtoMotions"),
        ('{"FrameDuration": 0.02,\n"Frames": [[0, 1]]}', ".txt", "JSON clip"),
        ("Kaydara FBX Binary", ".fbx", "FBX.*as a BVH"),
    ],
    ids=["amass", "smpl", "torch", "json", "fbx"],
)
def test_other_kinds_of_motion_are_named(load, content, suffix, message):
    with pytest.raises(InputError, match=message):
        load(content, suffix)


def test_a_joblib_pickle_runs_no_code_from_an_array_of_objects(load, qpos, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"asks to run \w+\.mkdir"):
        load(as_asap(qpos, extra=np.array([MakesAFolder()])), ".pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("layout", ["mjlab", "beyondmimic", "unilab", "holosoma", "motrixlab"])
def test_every_npz_layout_gives_the_same_clip(load, qpos, poser, layout):
    clip = load(as_npz(layout, qpos, poser), ".npz")
    assert (clip.format, clip.fps, clip.warnings) == (layout, 25, ())
    assert_allclose(clip.qpos, qpos, atol=1e-6)


def test_an_npz_with_the_other_quaternion_order_is_recognised(load, qpos, poser):
    data = as_npz("mjlab", qpos, poser)
    data["body_quat_w"] = data["body_quat_w"][..., [1, 2, 3, 0]]
    assert_allclose(load(data, ".npz").qpos, qpos, atol=1e-6)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pickles(load, qpos, protocol):
    clip = load(pickle.dumps(as_gmr(qpos), protocol), ".pkl")
    assert (clip.format, clip.fps) == ("gmr", 29.876)
    assert_allclose(clip.qpos, qpos, atol=1e-9)


def test_a_converted_clip_reloads_exactly(load, qpos):
    clip = load(as_csv(xyzw(qpos))).resampled(50)
    again = load(clip.to_npz(), ".npz")
    assert (again.format, again.fps) == ("footfall", 50)
    assert_array_equal(again.qpos, clip.qpos)


@seeded
@given(
    delimiter=st.sampled_from([",", ";", "\t", ", ", " "]),
    decimal_comma=st.booleans(),
    header=st.sampled_from([None, "named", "shuffled", "numbered", "shouted"]),
    counter=st.booleans(),
    title=st.sampled_from(["", "Take 3, G1; 2 feet", "# exported 2026"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    order=st.permutations(range(36)),
)
def test_csv_as_really_saved(
    load, qpos, poser, delimiter, decimal_comma, header, counter, title, newline, encoding, order
):
    names = [*ROOT_COLUMNS, *poser.scene.joint_names]
    order = list(order) if header == "shuffled" else list(range(36))
    rows = [[f"{value:.8f}" for value in row] for row in xyzw(qpos)[:, order]]
    if decimal_comma:
        quote = '"' if "," in delimiter else ""
        rows = [[quote + cell.replace(".", ",") + quote for cell in row] for row in rows]
    if counter:
        rows = [[str(frame), *row] for frame, row in enumerate(rows, start=1)]
    if header:
        cells = {
            "numbered": list(map(str, order)),
            "shouted": [name.upper().removesuffix("_JOINT") for name in names],
        }.get(header, [names[column] for column in order])
        rows.insert(0, ["Frame"] * counter + cells)
    text = newline.join([title] * bool(title) + [delimiter.join(row) for row in rows])
    clip = load(text.encode(encoding), fps=25)
    assert clip.warnings == ()
    assert_allclose(clip.qpos, qpos, atol=1e-7)


def test_the_frame_rate_is_assumed_aloud_or_given_or_read_from_a_time_column(load, qpos):
    plain = load(as_csv(xyzw(qpos)))
    assert plain.fps == 30
    assert plain.warnings == ("it stores no frame rate, so 30 fps was assumed. Set it with --fps.",)
    timed = load(as_csv(np.column_stack([np.arange(12) / 60, xyzw(qpos)])), fps=30)
    assert timed.fps == 60
    assert "--fps was not used" in timed.warnings[0]


def named_csv(qpos, poser, heading, cells):
    """With one more column, which comes first."""
    header = ",".join([heading, *ROOT_COLUMNS, *poser.scene.joint_names])
    rows = as_csv(xyzw(qpos)).splitlines()
    return "\n".join([header, *(f"{cell},{row}" for cell, row in zip(cells, rows, strict=True))])


@pytest.mark.parametrize(
    ("heading", "digits", "scale", "fps"),
    [
        ("time (ms)", 3, 1e3, 60),
        ("time_ms", 0, 1e3, 120),
        ("timestamp [us]", 0, 1e6, 50),
        ("time", 2, 1, 120),
        ("time", 2, 1, 60),
        ("t", 2, 1, 100),
    ],
)
def test_times_give_the_rate_in_any_unit_and_when_rounded(
    load, qpos, poser, heading, digits, scale, fps
):
    times = (scale * np.arange(12) / fps).round(digits)
    assert load(named_csv(qpos, poser, heading, times)).fps == fps


@pytest.mark.parametrize("fps", [60, 100])
def test_a_missing_frame_is_not_taken_for_rounding(load, qpos, poser, fps):
    times = (np.delete(np.arange(13), 5) / fps).round(2)
    with pytest.raises(InputError, match="none missing"):
        load(named_csv(qpos, poser, "time", times))


def test_a_column_of_text_is_named_as_unused(load, qpos, poser):
    clip = load(named_csv(qpos, poser, "phase", ["stance", "", "2", "swing"] * 3), fps=25)
    assert clip.warnings == ("these columns were not used: 'phase'.",)
    assert_allclose(clip.qpos, qpos, atol=1e-7)


def test_quaternions_that_a_filter_has_shortened_load_with_a_warning(load, qpos):
    clip = load(as_gmr(qpos) | {"root_rot": 0.94 * xyzw(qpos)[:, 3:7]}, ".pkl")
    assert clip.warnings == ("'root_rot' has lengths as far off as 0.94: set to 1.",)
    assert_allclose(clip.qpos, qpos, atol=1e-9)


def test_a_csv_in_unusual_orders_is_recognised_aloud(load, qpos, poser):
    isaac = qpos[:, [*range(7), *(breadth_first(poser)[1:] + 6)]]
    clip = load(as_csv(isaac), fps=25)
    assert_allclose(clip.qpos, qpos, atol=1e-7)
    assert re.search("Isaac's order.*read as wxyz", " ".join(clip.warnings))


def test_xyzw_quarter_turn_heads_along_y(load, qpos, poser):
    table = xyzw(qpos)
    table[:, 3:7] = (0, 0, 0.707, 0.707)
    clip = load(as_csv(table))
    assert_allclose(vectors.rotate(clip.qpos[0, 3:7], (1, 0, 0)), (0, 1, 0), atol=1e-6)
    assert_allclose(poser.derive(["gravity_b"], clip.qpos)[0][0], (0, 0, -1), atol=1e-6)


def changed(table, index, value):
    table = table.copy()
    table[index] = value
    return table


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda t: as_csv(changed(t, np.s_[:, 7:], np.degrees(t[:, 7:]))),
            r"knee_joint is .* at row \d+\. .*degrees",
        ),
        (lambda t: as_csv(changed(t, np.s_[:, :3], 100 * t[:, :3])), "centimetres"),
        (lambda t: as_csv(t[:, :30]), "30 columns of data, and this robot needs 36"),
        (lambda t: as_csv(np.hstack([t, t[:, 7:21]])), "50 columns of data"),
        (lambda t: as_csv(changed(t, (4, 10), np.nan)), "left_knee_joint is nan at row 5"),
        (lambda t: as_csv(changed(t, np.s_[2, 3:7], 0)), "is zero at row 3"),
        (lambda t: as_csv(t[:1]), "one frame"),
        (lambda t: re.sub(r",-(0\.\d+)", r",(\1)", as_csv(t)), r"column \d+ holds '\(0\."),
        (lambda t: as_csv(t)[:-100], "row 12 has .* truncated"),
        (lambda t: "#REF!" + as_csv(t)[as_csv(t).index(",") :], "row 1, column 1 holds '#REF!'"),
        (
            lambda t: as_csv(np.column_stack([[*range(5), *range(6, 13)], t])),
            "from 4 to 6 at row 6",
        ),
        (
            lambda t: ",".join([*ROOT_COLUMNS, "left_knee", *"a" * 28]) + "\n" + as_csv(t),
            "lacks .* left_hip_pitch",
        ),
        (
            lambda t: "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
            "Git LFS pointer",
        ),
        (lambda t: "", "empty"),
        (lambda t: "<html>Not found</html>", "no rows of numbers"),
    ],
)
def test_a_bad_csv_is_refused_with_its_cause(load, qpos, spoil, message):
    with pytest.raises(InputError, match=message):
        load(spoil(xyzw(qpos)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: d.pop("body_quat_w"), "no 'body_quat_w'"),
        (lambda d: d.update(joint_pos=d["joint_pos"][:, :23]), "23 joints, and this robot has 29"),
        (lambda d: d.update(joint_pos=d["joint_pos"][:5]), "frame counts differ"),
        (lambda d: d.update(joint_pos=d["joint_pos"][:, ::-1]), "does not follow from its joints"),
        (lambda d: d.update(fps=0), "frame rate must lie between"),
        (lambda d: d.update(fps="fast"), "'fps' is not one number"),
        (lambda d: d.update(schema_version=2), "reads up to 1"),
    ],
)
def test_a_bad_npz_is_refused_with_its_cause(load, qpos, poser, spoil, message):
    data = as_npz("mjlab", qpos, poser)
    spoil(data)
    with pytest.raises(InputError, match=message):
        load(data, ".npz")


@seeded
@given(
    kind=st.sampled_from([".npz", ".pkl", ".joblib", ".csv"]),
    where=st.floats(0, 0.999),
    byte=st.none() | st.integers(0, 255),
)
def test_a_damaged_file_loads_or_is_refused_and_never_crashes(load, qpos, poser, kind, where, byte):
    clip = Clip("clip", "", 25.0, poser.scene.joint_names, qpos)
    raw = {
        ".npz": clip.to_npz(),
        ".pkl": pickle.dumps(as_gmr(qpos)),
        ".joblib": as_asap(qpos),
        ".csv": as_csv(xyzw(qpos)).encode(),
    }[kind]
    at = int(where**3 * len(raw))  # mostly near the start, where the structure is
    damaged = raw[:at] if byte is None else raw[:at] + bytes([byte]) + raw[at + 1 :]
    try:
        loaded = load(damaged, kind)
    except InputError:
        return
    assert np.isfinite(loaded.qpos).all()
    assert byte is not None or kind == ".csv"


@pytest.mark.parametrize("suffix", [".pkl", ".npz"])
def test_loading_never_runs_code(load, qpos, tmp_path, suffix):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match=r"asks to run \w+\.mkdir"):
        load(as_gmr(qpos) | {"extra": np.array([MakesAFolder()])}, suffix)
    assert not (tmp_path / "ran").exists()


def test_sizes_are_checked_before_unpacking(poser, tmp_path, monkeypatch):
    path = tmp_path / "big.npz"
    with zipfile.ZipFile(path, "w") as archive, archive.open("joint_pos.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 29)}
        )
    with pytest.raises(InputError, match="more than it holds"):
        load_file(path, poser, ClipOptions())
    np.savez_compressed(path, joint_pos=np.zeros((10**4, 29)))
    monkeypatch.setattr(limits, "LARGEST_CLIP_FILE_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacked, it takes"):
        load_file(path, poser, ClipOptions())


def test_flaws_are_warned_of_and_grounding_mends_the_height(load, qpos, poser):
    table = xyzw(qpos)
    table[5, 7 + 18] -= 2
    table[:, 2] += 0.04
    jump, limit, floats = load(as_csv(table), fps=25).warnings
    assert re.match(r"left_elbow_joint jumps by 2.00 rad at frame [56]", jump)
    assert re.match(
        r"joints pass their limits in 1 of 12 frames: at worst left_elbow_joint.*frame 5", limit
    )
    assert floats.startswith("the feet float by 4.0 cm")
    (soles,) = poser.derive(["foot_height"], load(as_csv(table), fps=25, ground=True).qpos)
    assert_allclose(soles.min(axis=1), 0, atol=1e-4)


def test_resampling_keeps_duration_and_velocities(poser):
    time = np.arange(61) / 30
    qpos = np.zeros((61, 36))
    qpos[:, 0], qpos[:, 7] = 1.5 * time, -0.4 * time
    spin = (np.cos(time), 0 * time, 0 * time, np.sin(time))  # 2 rad/s about the body's z
    qpos[:, 3:7] = np.transpose(vectors.multiply(vectors.from_axis_angle((1, 0, 0), 0.7), spin))
    qpos[::3, 3:7] *= -1  # the same rotations
    clip = Clip("clip", "", 30.0, poser.scene.joint_names, qpos)
    faster = clip.resampled(50)
    assert (faster.frames, faster.duration_s) == (101, 2.0)
    for qvel in (clip.qvel(), faster.qvel()):
        assert_allclose(qvel[:, :7], np.tile((1.5, 0, 0, 0, 0, 2, -0.4), (len(qvel), 1)), atol=1e-9)
    with pytest.raises(InputError, match="too short"):
        replace(clip, fps=120.0, qpos=qpos[:2]).resampled(50)
    with pytest.raises(InputError, match="the limit is 5,000,000"):
        replace(clip, fps=0.1).resampled(10_000)


def test_folders_are_searched_in_order_and_through_links(tmp_path, poser, qpos):
    folder = tmp_path / "clips"
    for name in ("clips/b.CSV", "clips/a/z.csv", "clips/c.txt", "clips/._b.csv", "far/y.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(as_csv(xyzw(qpos)))
    (folder / "linked").symlink_to(tmp_path / "far")
    (folder / "a" / "loop").symlink_to(folder)
    with pytest.warns(UserWarning, match=r"gave 3 clips\. Skipped .*: c\.txt\.$"):
        clips = load_clips([str(folder)], poser, ClipOptions())
    assert [clip.name for clip in clips] == ["z", "b", "y"]


def test_trimming_keeps_both_ends_and_the_files_frame_numbers(load, qpos):
    text = as_csv(changed(xyzw(qpos), np.s_[6:, 0], 3.0))
    clip = load(text, fps=25, start=0.12, end=0.36)
    assert_array_equal(clip.qpos, load(text).qpos[3:10])
    assert re.fullmatch(r"the root jumps by [23]\.\d\d m at frame 6\.", *clip.warnings)
    assert load(text, fps=25, start=0.23, end=9).warnings == ("it ends at 0.44 s, before --end 9.",)
    for times in ({"start": 0.44}, {"start": 0.3, "end": 0.2}, {"start": 1e300}):
        with pytest.raises(InputError, match=r"lasts 0\.44 s, and has fewer than two frames"):
            load(text, fps=25, **times)


def test_a_half_turn_in_one_frame_is_warned_of(load, qpos):
    turned = np.transpose(vectors.multiply((0, 0, 0, 1), qpos[7:, 3:7].T))
    (warning,) = load(as_csv(xyzw(changed(qpos, np.s_[7:, 3:7], turned))), fps=25).warnings
    assert warning == "the root turns by 3.14 rad at frame 7."


@needs_samples
def test_the_sample_clips_load_and_agree(poser):
    paths, _ = find_motion_files(SAMPLES)
    clips = {path.name: load_file(path, poser, ClipOptions(fps=60))[0] for path in paths}
    assert len(clips) == 11
    assert (clips["asap_cr7.pkl"].format, clips["asap_cr7.pkl"].qpos.shape) == ("asap", (119, 36))
    whole = clips["B_Fence2.npz"].qpos
    for layout in ("mjlab", "beyondmimic", "unilab", "holosoma", "motrixlab"):
        assert clips[f"fence_{layout}.npz"].format == layout
        assert_array_equal(clips[f"fence_{layout}.npz"].qpos, whole[240:360])
    assert_allclose(clips["B_Fence2.csv"].qpos[:637], whole, atol=1e-3)
    assert clips["0807_yanjie_walk_001.pkl"].fps == pytest.approx(29.876, abs=1e-3)
