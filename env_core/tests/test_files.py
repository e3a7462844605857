import os

import pytest

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.files import atomic_write
from footfall_env_core.system.outputs import write_output, write_output_folder, write_outputs


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_or_a_device_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"), atomic_write(pipe):
        pass
    assert pipe.is_fifo()


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "file")
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (tmp_path / "file").read_bytes() == b"new"


def test_an_output_gets_its_folders_and_outlives_a_failed_replacement(tmp_path):
    resource = pytest.importorskip("resource")
    write_output(path := tmp_path / "new" / "deeper" / "file", b"old")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, usual[1]))
    try:
        with pytest.raises(RunError, match="file: File too large"):
            write_output(path, bytes(100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


@pytest.fixture
def ledger(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", str(tmp_path_factory.mktemp("data")))


def test_an_output_replaces_only_what_footfall_wrote_unedited(tmp_path, ledger):
    write_output(path := tmp_path / "old" / "file", b"first")
    path = path.parent.rename(tmp_path / "moved") / "file"
    write_output(path, b"second")
    assert path.read_bytes() == b"second"
    for own in (b"second, edited", b""):
        path.write_bytes(own)
        with pytest.raises(InputError, match="would replace it"):
            write_outputs({tmp_path / "other": b"third", path: b"third"})
        assert (path.read_bytes(), (tmp_path / "other").exists()) == (own, False)


def test_an_output_folder_is_replaced_only_if_all_of_it_is_footfalls(tmp_path, ledger):
    write_output_folder(folder := tmp_path / "out", {"a/one": b"1", "two": b"2"})
    write_output_folder(folder, {"a/one": b"3"})
    assert [path.name for path in folder.rglob("*")] == ["a", "one"]
    (folder / "a" / "notes").write_text("mine")
    with pytest.raises(InputError, match=r"whole folder .* holds a.notes"):
        write_output_folder(folder, {"a/one": b"4"})
    assert (folder / "a" / "one").read_bytes() == b"3"


def test_an_output_is_written_where_no_record_of_it_can_be(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DATA_DIR", os.devnull)
    write_output(tmp_path / "file", b"without a ledger")
    assert (tmp_path / "file").read_bytes() == b"without a ledger"
