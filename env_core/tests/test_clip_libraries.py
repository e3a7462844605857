"""Many clips at once: the cache, parallel loading, the summary and the refusals."""

import os
import pickle
import time
import warnings
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import pytest

from footfall_env_core.clips import cache, generated, reading, repairing
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.loading import clips_to_track, load_clips
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.motion.clip_options import ClipOptions
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.system import parallel
from footfall_env_core.system.progress import reporting_to


@dataclass(frozen=True)
class LabelledClip(Clip):
    label: str = ""


@pytest.fixture(scope="module")
def g1():
    return build_scene(load_robot("g1"), Physics())


@pytest.fixture(scope="module")
def squat(g1):
    return generated.squat(Poser(g1)).trimmed(0, 0.3)


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache" / "clips"


@pytest.fixture
def reads():
    with mock.patch.object(reading, "load_file", wraps=reading.load_file) as spy:
        yield spy


@pytest.fixture
def repairs():
    with mock.patch.object(repairing, "repair_clip", wraps=repairing.repair_clip) as spy:
        yield spy


@pytest.fixture
def library(tmp_path):
    return tmp_path / "library"


@pytest.fixture
def write(library, squat):
    """Add a clip to the library, this many cm above the ground."""

    def write(name, height_cm=0.0, **changes):
        clip = replace(squat, **changes)
        (path := library / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(replace(clip, qpos=clip.qpos + height_cm / 100 * np.eye(36)[2]).to_npz())
        return path

    return write


@pytest.fixture
def track(library, g1):
    """Load the library, and return its clips and warnings."""

    def track(scene=g1, threads=1, **settings):
        settings = {"files": (str(library),), "repair": True} | settings
        motion = Motion(bodies=("pelvis",), anchor="pelvis", **settings)
        with warnings.catch_warnings(record=True, action="always") as caught:
            clips = clips_to_track(motion, scene, threads)
        return clips, [str(each.message) for each in caught]

    return track


def contents(clips):
    return [(clip.name, clip.warnings, clip.to_npz()) for clip in clips]


def test_a_later_launch_reads_and_repairs_nothing(write, track, reads, repairs):
    write("a.npz", 4), write("b.npz", 6), write("copy.npz", 4)
    (first, said), (second, said_again) = track(), track(uniform_weight=0.7)
    assert (reads.call_count, repairs.call_count) == (3, 2)
    assert [clip.name for clip in second] == ["a", "b", "copy"]
    assert all(clip.changes and clip.repair.recorded for clip in second)
    assert (contents(first), said) == (contents(second), said_again)


def test_whatever_a_clip_depends_on_makes_another(write, track, g1, reads, repairs, monkeypatch):
    def work(*arguments, **settings):
        reads.reset_mock(), repairs.reset_mock()
        track(*arguments, **settings)
        return reads.call_count, repairs.call_count

    before = write("a.npz", 4).stat()
    assert work() == (1, 1)
    os.utime(write("a.npz", 4 + 1e-7), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert work() == (1, 1)
    assert work(end=0.2) == (1, 1)
    robot = msgspec.structs.replace(g1.robot, default_pose={".*knee.*": 0.4})
    assert work(build_scene(robot, Physics())) == (1, 1)
    assert work(build_scene(g1.robot, Physics(control_dt=0.04)))[1] == 1
    monkeypatch.setattr(cache, "_source_checksum", lambda: "edited")
    assert work() == (1, 1)


def test_every_option_and_the_file_that_it_names_are_in_the_key(write, g1, squat, reads, tmp_path):
    path, named = write("a.npz"), tmp_path / "map.toml"
    reads.side_effect = lambda *_: [squat]
    for field in fields(ClipOptions):
        reads.reset_mock()
        for text in ("one", "one", "two"):
            named.write_text(text)
            reading.read_files([path], g1, ClipOptions(**{field.name: str(named)}), False, 1)
        assert reads.call_count == 2, field.name


def test_a_file_that_changes_as_it_is_read_is_not_cached(write, track, reads):
    def read_too_late(*_):
        write("a.npz", 9)
        return mock.DEFAULT

    write("a.npz", 4)
    reads.side_effect = read_too_late
    track(repair=False)
    reads.side_effect = None
    write("a.npz", 4)
    assert "float by 4.0 cm" in track(repair=False)[1][0]


def test_one_clip_of_a_pickle_is_cached_by_its_name(g1, squat, tmp_path, reads):
    def motion(frames):
        position, quat, joints = np.split(squat.qpos[:frames], [3, 7], axis=1)
        return {"fps": 50, "root_trans_offset": position, "root_rot": quat, "dof": joints}

    (path := tmp_path / "two.pkl").write_bytes(pickle.dumps({"a": motion(5), "b": motion(9)}))
    options = ClipOptions(quaternions="wxyz", joint_order="mujoco")
    clips = [load_clips([f"{path}:{name}"], Poser(g1), options)[0] for name in "abab"]
    assert ([clip.frames for clip in clips], reads.call_count) == ([5, 9, 5, 9], 2)


def test_a_field_that_the_cache_does_not_know_is_kept(write, track, squat, reads, monkeypatch):
    write("a.npz")
    # A pickle finds a class by its module, and a test's module cannot be imported.
    monkeypatch.setattr(LabelledClip, "__module__", cache.__name__)
    monkeypatch.setattr(cache, "LabelledClip", LabelledClip, raising=False)
    reads.side_effect = lambda *_: [LabelledClip(**vars(squat), label="kept")]
    assert [track()[0][0].label for _ in range(2)] == ["kept", "kept"]
    assert reads.call_count == 1


@pytest.mark.parametrize("kept", [0, 10, 2000, None])
def test_a_damaged_entry_is_made_again(write, track, entries, reads, repairs, kept):
    write("a.npz", 4)
    expected = contents(track()[0])
    for entry in entries.iterdir():
        data = bytearray(entry.read_bytes())
        data[1500] ^= 1
        entry.write_bytes(data[:kept])
    assert contents(track()[0]) == contents(track()[0]) == expected
    assert (reads.call_count, repairs.call_count) == (2, 2)


def test_an_edit_anywhere_in_the_package_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "clips" / "cache.py"))
    checksum, seen = cache._source_checksum.__wrapped__, set()
    for name, text in (("rotations.py", "a = 1"), ("rotations.py", "a = 2"), ("map.toml", "b")):
        (tmp_path / name).write_text(text)
        seen.add(checksum())
    assert len(seen) == 3


def test_pruning_drops_what_was_used_least_recently_but_nothing_of_today(entries, monkeypatch):
    for days, key in enumerate(["today", "recent", "old", "used"]):
        cache.write(key, bytes(1000))
        os.utime(entries / key, (time.time() - days * 25 * 3600,) * 2)
    cache.read("used")
    for most, kept in ((3500, {"today", "used", "recent"}), (0, {"today", "used"})):
        monkeypatch.setattr(cache, "_MOST_BYTES", most)
        cache.prune()
        assert {path.name for path in entries.iterdir()} == kept


def test_work_before_an_interrupt_stays_cached(write, track, repairs):
    write("a.npz", 4), write("b.npz", 5), write("c.npz", 6)
    repairs.side_effect = [mock.DEFAULT, mock.DEFAULT, KeyboardInterrupt, mock.DEFAULT]
    with pytest.raises(KeyboardInterrupt):
        track()
    track()
    assert [call.args[0].name for call in repairs.call_args_list] == ["a", "b", "c", "c"]


@pytest.mark.slow
def test_workers_give_what_one_process_does(write, track, entries, reads, repairs, monkeypatch):
    def wait_for(count):
        """Hold this process's first job, until a worker has done all the others."""

        def wait(*_):
            deadline = time.monotonic() + 120
            while len(list(entries.iterdir())) < count:
                assert time.monotonic() < deadline
                time.sleep(0.01)
            return mock.DEFAULT

        return wait

    for index in range(5):
        write(f"{index}.npz", 8 - index)
    serial, said = track()
    for entry in entries.iterdir():
        entry.unlink()
    monkeypatch.setattr(parallel, "_WORK_PER_WORKER_S", 0)
    reads.side_effect, repairs.side_effect = wait_for(4), wait_for(9)
    shared, said_again = track(threads=2)
    assert (reads.call_count, repairs.call_count) == (6, 6)
    assert (contents(shared), said_again) == (contents(serial), said)


def test_progress_counts_what_is_not_cached(write, track):
    shown = []
    write("a.npz", 4)
    track()
    write("b.npz", 5), write("c.npz", 6)
    with reporting_to(lambda text: nullcontext(lambda *count: shown.append((text, *count)))):
        track()
    texts = ("Reading files", "Repairing clips")
    assert shown == [(text, done, 2) for text in texts for done in range(3)]


def test_a_library_has_one_summary_and_a_file_of_details(write, track, squat):
    for index in range(5):
        write(f"{index}.npz", 3 + index)
    crossed = squat.qpos.copy()
    for side, inwards in (("left", -0.15), ("right", 0.15)):
        crossed[:, 7 + squat.joint_names.index(f"{side}_hip_roll_joint")] += inwards * 2
    write("crossed.npz", qpos=crossed), write("clean.npz"), write("twin.npz", 3)
    clips, (summary,) = track()
    headline, duplicate, overlap, moved, details = sorted(
        summary.split("\n  "), key=lambda line: (line.startswith("Each"), line[0] != "8", line)
    )
    assert headline == "8 clips, 2.4 s in all, 7 repaired."
    assert {duplicate[:38], overlap[:38]} == {
        "1 clip: twin: it is an exact duplicate",
        "1 clip: crossed: repair left the robot",
    }
    assert moved.endswith("in 4 (7.0 cm), 3 (6.0 cm), 2 (5.0 cm).")
    text = Path(details.removeprefix("Each clip's details are in ")).read_text()
    assert all(f"{c.name}: repaired: {'; '.join(c.changes)}." in text for c in clips if c.changes)


def test_warnings_are_counted_by_kind_and_the_worst_is_shown(write, track, squat):
    for index, (joint, jump) in enumerate([(15, 0.6), (22, 0.9), (16, 0.7)]):
        qpos = squat.qpos.copy()
        qpos[3 + index : 9 + 9 * index, 7 + joint] += jump
        write(f"jump{index}.npz", qpos=qpos)
    write("high.npz", 5), write("higher.npz", 12)
    _, jumps, floats, _ = track(repair=False)[1][0].split("\n  ")
    assert jumps.startswith("3 clips: jump1: right_shoulder_pitch_joint jumps by 0.90 rad")
    assert jumps.endswith("Likewise jump2, jump0.")
    assert floats.startswith("2 clips: higher: the feet float by 12.0 cm.")


def test_a_faultless_library_gets_a_note(write, track):
    notes = []
    for index in range(4):
        write(f"{index}.npz", index / 100)
    with reporting_to(nullcontext, notes.append):
        assert track(repair=False)[1] == []
    assert notes == ["4 clips, 1.2 s in all, 0 repaired."]


def test_clips_of_one_name_are_told_apart(write, track):
    for name in ("a/one/walk.npz", "a/run.npz", "b/walk.npz", "c/hop.csv", "c/hop.npz"):
        write(name)
    names = [clip.name for clip in track(repair=False)[0]]
    assert names == ["a.one.walk", "run", "b.walk", "hop.csv", "hop.npz"]


def test_every_unreadable_file_is_named_before_any_repair(write, track, library, reads, repairs):
    write("good.npz", 4)
    empty = [library / f"empty{index:02}.csv" for index in range(20)]
    for path in empty:
        path.touch()
    (cut := write("cut\n.npz")).write_bytes(cut.read_bytes()[:500])
    with pytest.raises(InputError) as refusal:
        track(files=(str(library), "absent.csv", "steping"))
    first, name, cause, *lines = str(refusal.value).split("\n")
    assert (first, name) == ("cannot load 23 files.", rf"  {library}/cut\n.npz")
    assert cause.startswith("    it is a truncated")
    assert lines[:21] == [*(f"  {path}" for path in empty), "    each: it is empty."]
    assert lines[21:23] == ["  absent.csv", "    No such file or directory."]
    assert lines[24].endswith("Did you mean the built-in clip 'stepping'?")
    assert not repairs.called
    reads.reset_mock()
    track(files=(str(library / "good.npz"),))
    assert not reads.called


def test_clips_that_are_too_short_are_all_named_before_any_repair(write, track, squat, repairs):
    write("a.npz", 4)
    for name in ("b.npz", "c.npz"):
        write(name, qpos=squat.qpos[:2], fps=120.0)
    with pytest.raises(InputError, match=r"^b lasts .* too short .*\nc lasts .* too short"):
        track()
    assert not repairs.called
