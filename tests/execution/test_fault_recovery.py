"""An interrupted command leaves no partial output, and resumes when it is rerun."""

import errno
import os
import shutil
import subprocess
import sys
from functools import wraps

import numpy as np
import pytest

import dgc
from dgc.execution.checkpoint import Checkpoint
from dgc.io import table_writer
from dgc.io.builder import bucket_sort, edge_runs, id_encoding, spills, store_writer

INGEST_COMMAND = ("ingest", "edges", "-o", "g.zarr", "--threads", 1, "--json")
COMPRESS_COMMAND = ("compress", "edges", "--effort", "low", "--labels", "blocks.csv", "--json")


def inject_error(patch, owner, name, call_number, error):
    """Patch `owner.name` to raise `error` on call `call_number` (1-based). Return its calls."""
    function, calls = getattr(owner, name), []

    @wraps(function)
    def call_or_raise(*arguments):
        calls.append(arguments)
        if len(calls) == call_number:
            raise error
        return function(*arguments)

    patch.setattr(owner, name, call_or_raise)
    return calls


def record_calls(patch, owner, name):
    return inject_error(patch, owner, name, 0, None)


def assert_ingested(expected):
    stored_graph = dgc.load("g.zarr")
    assert (stored_graph.to_scipy() != expected.to_scipy()).nnz == 0
    assert (stored_graph.ids.tolist(), stored_graph.report) == (
        expected.ids.tolist(),
        expected.report,
    )
    assert sorted(os.listdir()) == ["edges", "g.zarr"]


def test_ingestion_resumes_after_enospc_at_any_spill(edge_files, run_dgc, monkeypatch):
    graph = dgc.load(edge_files)
    with monkeypatch.context() as patch:
        write_calls = record_calls(patch, spills, "write_bytes")
        assert run_dgc(*INGEST_COMMAND).exit_code == 0
    for call_number in range(1, len(write_calls), 17):
        with monkeypatch.context() as patch:
            error = OSError(errno.ENOSPC, "No space left on device")
            retry_write_calls = inject_error(patch, spills, "write_bytes", call_number, error)
            assert "disk became full" in run_dgc(*INGEST_COMMAND, "--force").error
            assert dgc.load("g.zarr").n_edges == graph.n_edges
            assert run_dgc(*INGEST_COMMAND, "--force").exit_code == 0
        assert len(retry_write_calls) < len(write_calls) + 25
        assert_ingested(graph)


@pytest.mark.parametrize(
    "stage",
    [(id_encoding, "_encode_run"), (bucket_sort, "merge_keys"), (store_writer, "_write_entries")],
)
def test_ingestion_resumes_after_sigint_without_rereading(edge_files, run_dgc, monkeypatch, stage):
    graph = dgc.load(edge_files)
    inject_error(monkeypatch, *stage, 2, KeyboardInterrupt)
    assert run_dgc(*INGEST_COMMAND).exit_code == 130
    assert not os.path.exists("g.zarr")
    spill_calls = record_calls(monkeypatch, edge_runs, "_write_run")
    assert "No such file" in run_dgc("ingest", "typo", "-o", "g.zarr").error
    assert run_dgc(*INGEST_COMMAND).exit_code == 0
    assert not spill_calls
    assert_ingested(graph)


@pytest.mark.parametrize("change", ["file", "option"])
def test_spills_are_discarded_if_the_input_changed(edge_files, run_dgc, monkeypatch, change):
    inject_error(monkeypatch, bucket_sort, "merge_keys", 2, KeyboardInterrupt)
    assert run_dgc(*INGEST_COMMAND).exit_code == 130
    if change == "file":
        (edge_files / "0.txt").write_text((edge_files / "0.txt").read_text().replace("v", "w"))
    assert run_dgc(*INGEST_COMMAND, *["--bipartite"] * (change == "option")).exit_code == 0
    assert_ingested(dgc.load(edge_files, bipartite=change == "option"))


def test_ingestion_resumes_after_the_driver_is_killed(
    edge_files, small_scale, run_dgc, tmp_path_factory, monkeypatch
):
    script = f"""
import os, pytest
from dgc.cli import main
for name, value in {small_scale}.items():
    pytest.MonkeyPatch().setattr(name, value)
pytest.MonkeyPatch().setattr("dgc.io.builder.bucket_sort.merge_keys", lambda *_: os._exit(9))
main()
"""
    graph, scratch_directory = dgc.load(edge_files), tmp_path_factory.mktemp("scratch")
    command = [*map(str, INGEST_COMMAND), "--scratch", str(scratch_directory)]
    assert subprocess.run([sys.executable, "-c", script, *command]).returncode == 9
    assert os.listdir(scratch_directory)
    assert not os.path.exists("g.zarr")
    spill_calls = record_calls(monkeypatch, edge_runs, "_write_run")
    assert run_dgc(*command).exit_code == 0
    assert (spill_calls, os.listdir(scratch_directory)) == ([], [])
    assert_ingested(graph)


def test_truncated_spill_is_an_error_and_the_next_run_restarts(edge_files, run_dgc, monkeypatch):
    graph = dgc.load(edge_files)
    inject_error(monkeypatch, bucket_sort, "merge_keys", 1, KeyboardInterrupt)
    assert run_dgc(*INGEST_COMMAND).exit_code == 130
    os.truncate(next(edge_files.parent.glob(".g.zarr*/**/keys/*")), 100)
    assert "truncated" in run_dgc(*INGEST_COMMAND).error
    assert run_dgc(*INGEST_COMMAND).exit_code == 0
    assert_ingested(graph)


def test_insufficient_disk_space_is_reported_before_reading(edge_files, run_dgc, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    spill_calls = record_calls(monkeypatch, edge_runs, "_write_run")
    assert "KiB of disk" in run_dgc(*INGEST_COMMAND).error
    assert (spill_calls, os.listdir()) == ([], ["edges"])


def test_malformed_line_leaves_no_output(edge_files, run_dgc):
    with open(edge_files / "3.txt", "a") as file:
        file.write("alone\n")
    assert "3.txt" in run_dgc(*INGEST_COMMAND).error
    assert os.listdir() == ["edges"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
def test_compression_resumes_with_the_same_labels(reference, run_dgc, monkeypatch, error):
    inject_error(monkeypatch, Checkpoint, "save_state", 2, error)
    assert run_dgc(*COMPRESS_COMMAND).exit_code != 0
    spill_calls = record_calls(monkeypatch, edge_runs, "_write_run")
    load_state, states = Checkpoint.load_state, []
    monkeypatch.setattr(
        Checkpoint, "load_state", lambda self: states.append(load_state(self)) or states[-1]
    )
    assert run_dgc(*COMPRESS_COMMAND).exit_code == 0
    assert states[0] is not None
    assert not spill_calls
    labels = np.loadtxt("blocks.csv", int, delimiter=",", skiprows=1, usecols=1)
    assert labels.tolist() == reference[1].tolist()
    assert sorted(os.listdir()) == ["blocks.csv", "edges"]


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize(
    "command",
    [
        ("compress", "edges.txt", "-o", "first.zarr", "--labels", "second.csv"),
        ("generate", "-n", 200, "-o", "first.txt", "--labels", "second.csv"),
    ],
)
def test_rerun_completes_a_command_that_failed_between_outputs(
    run_dgc, tmp_path, monkeypatch, command, error
):
    (tmp_path / "edges.txt").write_text("1 2\n2 3\n")
    for _ in range(2):
        with monkeypatch.context() as patch:
            inject_error(patch, table_writer, "_write_text", 1, error)
            result = run_dgc(*command)
        assert result.exit_code == 130 or f"writing {tmp_path}/second.csv (" in result.error
    assert "already exists" in run_dgc(*command, "--seed", 1).error
    assert run_dgc(*command, "--threads", 1).exit_code == 0
    assert sorted(os.listdir()) == ["edges.txt", command[-3], "second.csv"]
    assert "already exists" in run_dgc(*command).error


def test_rerun_preserves_an_output_that_was_edited_after_the_failure(run_dgc, monkeypatch):
    command = "generate", "-n", 200, "-o", "edges.txt", "--labels", "blocks.csv"
    inject_error(monkeypatch, table_writer, "_write_text", 1, KeyboardInterrupt)
    assert run_dgc(*command).exit_code == 130
    with open("edges.txt", "a") as file:
        file.write("7 8\n")
    assert "edges.txt already exists" in run_dgc(*command).error
