from dataclasses import replace
from unittest import mock

import msgspec
import pytest

from footfall_env_core.clips import generated, repair_cache
from footfall_env_core.clips.poser import Poser
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene


@pytest.fixture(scope="module")
def g1():
    return build_scene(load_robot("g1"), Physics())


@pytest.fixture(scope="module")
def floating(g1):
    clip = generated.squat(Poser(g1)).trimmed(0, 0.5)
    clip.qpos[:, 2] += 0.08
    return clip


@pytest.fixture
def repairs(tmp_path, monkeypatch):
    monkeypatch.setattr(repair_cache, "cache_folder", lambda: tmp_path)
    with mock.patch.object(repair_cache, "repair_clip", wraps=repair_cache.repair_clip) as spy:
        yield spy


def repair(clip, scene, fps=50.0):
    (repaired,) = repair_cache.repaired([clip], scene, fps)
    return repaired


def test_a_clip_is_repaired_once_and_keeps_its_own_name(g1, floating, repairs):
    first, second = repair(floating, g1), repair(replace(floating, name="copy"), g1)
    assert (repairs.call_count, second.name) == (1, "copy")
    assert first.changes
    assert first.to_npz() == second.to_npz()


def test_whatever_a_repair_depends_on_makes_another(g1, floating, repairs, monkeypatch):
    repair(floating, g1)
    repair(replace(floating, qpos=floating.qpos + 1e-9), g1)
    repair(replace(floating, fps=floating.fps / 2), g1)
    repair(floating, g1, fps=25.0)
    robot = msgspec.structs.replace(g1.robot, default_pose={".*knee.*": 0.4})
    repair(floating, build_scene(robot, Physics()))
    monkeypatch.setattr(repair_cache, "_source_checksum", lambda: "edited")
    repair(floating, g1)
    assert repairs.call_count == 6


@pytest.mark.parametrize("kept", [0, 10, 2000, None])
def test_a_damaged_entry_is_made_again(g1, floating, repairs, tmp_path, kept):
    expected = repair(floating, g1).to_npz()
    (entry,) = tmp_path.glob("clips/*.npz")
    data = bytearray(entry.read_bytes())
    data[1000] ^= 1
    entry.write_bytes(data[:kept])
    assert repair(floating, g1).to_npz() == expected
    repair(floating, g1)
    assert repairs.call_count == 2


def test_an_edit_anywhere_in_the_package_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.setattr(repair_cache, "__file__", str(tmp_path / "clips" / "repair_cache.py"))
    checksum = repair_cache._source_checksum.__wrapped__
    (tmp_path / "rotations.py").write_text("before = 1")
    before = checksum()
    (tmp_path / "rotations.py").write_text("after = 2")
    assert checksum() != before
