"""Tests of the behavior common to all commands, and of `dgc compress`."""

import csv
import os
import signal
import subprocess
import sys
from itertools import product

import pyarrow.parquet as pq
import pytest

import dgc
from dgc.cli import cli
from dgc.cli.output_format import CommandResult, print_result

USERS = ["007", "7", "1e5", "NA", "=1+1", "<b>", "[red]", "Erdős"]
FILMS = [f"film{index}" for index in range(6)]


@pytest.fixture
def edge_file(tmp_path):
    """An edge list of the complete bipartite graph on USERS and FILMS, plus one user-user edge."""
    pairs = [*product(USERS, FILMS), ("007", "7")]
    lines = "".join(f"{user}\t{film}\n" for user, film in pairs)
    (tmp_path / "edges.tsv").write_text(lines, encoding="utf-8")
    return "edges.tsv"


def snapshot_directory(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_help_lists_example_and_common_options(run_dgc, name):
    text = run_dgc(name, "--help").stdout
    assert f"dgc {name} " in text.partition("Example")[2]
    assert "--json" in text
    assert "--quiet" in text


def test_help_imports_no_heavy_library(spawn_dgc):
    result = spawn_dgc("--help", PYTHONPROFILEIMPORTTIME="1")
    assert "compress" in result.stdout
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported_modules
    assert not imported_modules & {"numpy", "numba", "dask", "zarr", "pyarrow", "rich", "fsspec"}


def test_compress_saves_summary_and_labels(run_dgc, edge_file):
    report = run_dgc("compress", edge_file, "-o", "s.zarr", "--labels", "l.csv", "--json").json
    assert (report["n_vertices"], report["n_edges"], report["k"]) == (14, 49, 2)
    assert report["reduced"] == [[2 / 56, 1], [1, 0]]
    assert report["ids_marked_as_text"] == 1
    with open("l.csv", newline="", encoding="utf-8") as file:
        blocks = {row["id"]: int(row["block"]) for row in csv.DictReader(file)}
    blocks["=1+1"] = blocks.pop("'=1+1")
    assert blocks == dict.fromkeys(USERS, 0) | dict.fromkeys(FILMS, 1)
    summary = dgc.load_summary("s.zarr")
    assert dict(zip(summary.ids, summary.labels, strict=True)) == blocks
    info_report = run_dgc("info", "s.zarr", "--json").json
    assert info_report.pop("kind") == "summary"
    assert info_report == {name: report[name] for name in info_report}


def test_result_is_on_stdout_and_progress_on_stderr(run_dgc, edge_file):
    result = run_dgc("compress", edge_file)
    assert "14 vertices, 49 edges, undirected" in result.stdout
    assert "lossy" in result.stdout.lower()
    assert result.stderr.endswith("done\n")
    quiet_result = run_dgc("compress", edge_file, "--quiet")
    assert (quiet_result.stdout, quiet_result.stderr) == (result.stdout, "")


def test_options_are_passed_to_compress(run_dgc, edge_file):
    options = "-k", 3, "--model", "least-squares", "--effort", "low", "--seed", 5
    report = run_dgc("compress", edge_file, *options, "--labels", "l.parquet", "--json").json
    assert (report["k"], report["model"], report["seed"]) == (3, "least-squares", 5)
    summary = dgc.compress(edge_file, k=3, model="least-squares", effort="low", seed=5)
    table = pq.read_table("l.parquet").to_pydict()
    assert table == {"id": summary.ids.tolist(), "block": summary.labels.tolist()}


def test_bipartite_labels_have_side_column(run_dgc, tmp_path):
    (tmp_path / "e.txt").write_text("1 1\n1 2\n2 2\n3 2\n")
    assert run_dgc("compress", "e.txt", "--bipartite", "--labels", "l.csv").exit_code == 0
    with open("l.csv", newline="") as file:
        rows = [row["id"] + row["side"] for row in csv.DictReader(file)]
    assert rows == ["10", "20", "30", "11", "21"]


def test_store_and_source_file_give_identical_results(run_dgc, edge_file, tmp_path):
    assert run_dgc("ingest", edge_file, "-o", "g.zarr", "--json").json["n_edges"] == 49
    assert run_dgc("info", "g.zarr", "--json").json == run_dgc("info", edge_file, "--json").json
    run_dgc("compress", edge_file, "--labels", "a.csv")
    run_dgc("compress", "g.zarr", "--labels", "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compress missing.txt -o s.zarr --labels l.csv", "missing.txt"),
        ("info missing.txt", "missing.txt"),
        ("compress invalid.txt -o s.zarr --labels l.csv", "line 3"),
        ("ingest invalid.txt -o g.zarr", "line 3"),
        ("compress edges.tsv -k 15 -o s.zarr --labels l.csv", "14"),
        ("compress edges.tsv -k 0", "-k"),
        ("compress edges.tsv --model invalid", "invalid"),
        ("compress edges.tsv --memory invalid", "invalid"),
        # The input is also invalid, which verifies that outputs are validated first.
        ("compress invalid.txt --labels l.xlsx", ".csv"),
        ("compress invalid.txt -o no_directory/s.zarr", "no_directory"),
        ("compress invalid.txt -o s.zarr --labels edges.tsv --force", "already exists"),
        ("compress invalid.txt -o . --force", "already exists"),
        ("compress invalid.txt -o l.csv", "zarr store"),
        ("compress invalid.txt -o s.zarr --labels s.zarr/l.csv", "inside"),
        ("compress edges.tsv --labels ./edges.tsv --force", "also an input"),
        ("compress edges.tsv -o l.csv --labels l.csv", "also another output"),
        ("unknown edges.tsv", "unknown"),
    ],
)
def test_invalid_arguments_print_one_error_and_modify_no_file(
    run_dgc, edge_file, tmp_path, arguments, message
):
    (tmp_path / "invalid.txt").write_text("1 2\n2 3\n4\n3 1\n")
    snapshot = snapshot_directory(tmp_path)
    assert message in run_dgc(*arguments.split()).error
    assert snapshot_directory(tmp_path) == snapshot


def test_outputs_are_overwritten_only_with_force_and_on_success(run_dgc, edge_file, tmp_path):
    outputs = "-o", "s.zarr", "--labels", "l.csv"
    run_dgc("compress", edge_file, *outputs)
    snapshot = snapshot_directory(tmp_path)
    assert "--force" in run_dgc("compress", edge_file, "-k", 3, *outputs).error
    assert "99" in run_dgc("compress", edge_file, "-k", 99, *outputs, "--force").error
    assert snapshot_directory(tmp_path) == snapshot
    assert run_dgc("compress", edge_file, "-k", 3, *outputs, "--force").exit_code == 0
    assert dgc.load_summary("s.zarr").k == 3


def test_store_of_wrong_kind_is_rejected(run_dgc, edge_file):
    run_dgc("ingest", edge_file, "-o", "g.zarr")
    assert "holds a graph" in run_dgc("compress", edge_file, "-o", "g.zarr", "--force").error
    assert dgc.load("g.zarr").n_edges == 49
    run_dgc("compress", edge_file, "-o", "s.zarr")
    assert "summary" in run_dgc("compress", "s.zarr").error


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals")
def test_sigint_exits_without_traceback_or_output(tmp_path):
    command = [sys.executable, "-m", "dgc", "compress", "-", "-o", "s.zarr", "--labels", "l.csv"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A background process inherits SIG_IGN for SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # The data exceeds the pipe buffer, so the write blocks until dgc reads.
        process.stdin.write(b"1 2\n" * 100_000)
        process.send_signal(signal.SIGINT)
        stderr = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 130
    assert stderr.splitlines()[-1] == "Interrupted."
    assert "Traceback" not in stderr
    assert not list(tmp_path.iterdir())


def test_second_run_compiles_no_kernel(spawn_dgc, edge_file, tmp_path):
    """numba emits an event for every compilation. The lambda verifies that they are recorded."""
    assert spawn_dgc("compress", edge_file).exit_code == 0
    script = (
        "from numba import njit\n"
        "from numba.core.event import install_recorder\n"
        "from dgc.cli import cli\n"
        "with install_recorder('numba:compile') as recorder:\n"
        f"    cli(['compress', '{edge_file}'], standalone_mode=False)\n"
        "    njit(lambda: 0)()\n"
        "print(*{event.data['dispatcher'].__name__ for _, event in recorder.buffer})"
    )
    stdout = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert stdout.splitlines()[-1] == "<lambda>"


def test_control_characters_are_escaped(capsys):
    print_result(CommandResult(rows=[("Id", "[red]<b>\x1b[2J\r%s{0}")]), as_json=False)
    assert capsys.readouterr().out == "Id  [red]<b>\\x1b[2J\\r%s{0}\n"


def test_non_finite_floats_are_null_in_json(capsys):
    print_result(
        CommandResult({"fit": {"error": float("nan")}, "sizes": (1, float("inf"))}), as_json=True
    )
    assert capsys.readouterr().out == '{"fit": {"error": null}, "sizes": [1, null]}\n'


def test_compress_reduces_description_length_of_polblogs(run_dgc, shared_data):
    report = run_dgc("compress", shared_data / "polblogs/polblogs.edges", "--json").json
    assert report["n_vertices"] == sum(report["sizes"]) == 1224
    assert report["fit"]["description_length"] < 0.9 * report["fit"]["one_block_length"]
