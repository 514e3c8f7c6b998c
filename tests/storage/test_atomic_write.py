"""Outputs are written atomically by one process, and existing data is never lost."""

import errno
import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from dgc.errors import StoreError
from dgc.storage.array_group import read_group, write_group
from dgc.storage.atomic_write import reserve_output, write_file_atomically, write_store_atomically


def write_number(path, number, **options):
    write_group(path, "summary", {}, {"number": number}, **options)


def read_number(path):
    return read_group(path, "summary").attributes["number"]


def is_label_file(header):
    return header.startswith(b"id,block")


def test_store_is_replaced_only_with_force(tmp_path):
    write_number(tmp_path / "s", 1)
    with pytest.raises(StoreError, match="force=True"):
        write_number(tmp_path / "s", 2)
    write_number(tmp_path / "s", 3, force=True)
    assert (read_number(tmp_path / "s"), os.listdir(tmp_path)) == (3, ["s"])


def test_force_does_not_replace_user_files(tmp_path):
    write_number(tmp_path / "store", 1)
    (tmp_path / "directory").mkdir()
    for name in ("directory/thesis.txt", "store/thesis.txt", "file"):
        (tmp_path / name).write_text("user data")
        target = tmp_path / name.partition("/")[0]
        with pytest.raises(StoreError, match="already exists"):
            write_number(target, 2, force=True)
        with (
            pytest.raises(StoreError, match="already exists"),
            write_file_atomically(target, is_dgc_output=is_label_file, force=True),
        ):
            pass
        assert (tmp_path / name).read_text() == "user data"


def test_interrupted_write_keeps_the_old_output(tmp_path):
    write_number(tmp_path / "s", 1)
    (tmp_path / "t.csv").write_text("id,block\n")
    with (
        pytest.raises(KeyboardInterrupt),
        write_store_atomically(tmp_path / "s", force=True) as staging_url,
        write_file_atomically(tmp_path / "t.csv", is_dgc_output=is_label_file, force=True) as file,
    ):
        os.makedirs(f"{staging_url}/labels")
        file.write(b"partial")
        raise KeyboardInterrupt
    assert (read_number(tmp_path / "s"), (tmp_path / "t.csv").read_text()) == (1, "id,block\n")
    assert sorted(os.listdir(tmp_path)) == ["s", "t.csv"]


def test_backup_is_restored_after_a_crash_between_renames(tmp_path):
    write_number(tmp_path / "s", 1)
    os.renames(tmp_path / "s", tmp_path / ".s.dgc-partial" / "old")
    with pytest.raises(StoreError, match="already exists"):
        write_number(tmp_path / "s", 2)
    assert (read_number(tmp_path / "s"), os.listdir(tmp_path)) == (1, ["s"])


def test_concurrent_writer_is_rejected(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with reserve_output(tmp_path / "s"), ThreadPoolExecutor(1) as pool:
        with pytest.raises(StoreError, match="Another run"):
            pool.submit(write_number, tmp_path / "link" / "s", 2).result()
        write_number(tmp_path / "s", 1)
    assert read_number(tmp_path / "s") == 1


def test_missing_parent_directory_is_not_created(tmp_path):
    with pytest.raises(StoreError, match="does not exist"):
        write_number(tmp_path / "typo" / "s", 1)
    assert not os.listdir(tmp_path)


def test_url_with_a_password_is_rejected_without_echoing_it():
    with pytest.raises(StoreError) as raised:
        write_number("memory://key:hunter2@bucket/s", 1)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("error_number", [errno.ENOSYS, errno.ENOLCK])
def test_lock_without_flock_is_named_and_removed_if_stale(tmp_path, monkeypatch, error_number):
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(error_number, "no flock")))
    script = f"""
import fcntl
from unittest.mock import Mock
from dgc.storage.atomic_write import reserve_output
fcntl.flock = Mock(side_effect=OSError({error_number}, "no flock"))
with reserve_output({str(tmp_path / "s")!r}):
    print(flush=True), input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as lock_holder:
        lock_holder.stdout.readline()
        with pytest.raises(StoreError, match="Another run") as raised:
            write_number(tmp_path / "s", 1)
        assert os.path.isfile(str(raised.value).partition("delete ")[2].rstrip("."))
        lock_holder.kill()
    write_number(tmp_path / "s", 2)
    assert (read_number(tmp_path / "s"), os.listdir(tmp_path)) == (2, ["s"])
