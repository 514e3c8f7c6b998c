"""Fixtures for all tests: a Dask cluster, the public data sets and the command line."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent

pytest_plugins = [
    "tests.fixtures.planted_cases",
    "tests.fixtures.small_graphs",
    "tests.fixtures.small_scale",
]

# No deadline, because a kernel's first call compiles it.
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("extended", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")

# Workers and commands that the tests start must run this checkout's code.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(REPOSITORY_ROOT), os.getenv("PYTHONPATH")])
)


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. Tests that kill a worker start an additional one."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as local_cluster:
        yield local_cluster


@pytest.fixture
def on_cluster(cluster):
    """`with on_cluster():` runs a block on the cluster; the rest of the test runs on threads."""
    from distributed import Client

    return lambda: Client(cluster.scheduler_address)


@pytest.fixture
def client(on_cluster):
    """A client that is current for the whole test."""
    with on_cluster() as current_client:
        yield current_client


@pytest.fixture(scope="session")
def shared_data():
    data_directory = REPOSITORY_ROOT.parent / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return data_directory


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.exit_code == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def error(self):
        """The error message, after checking that the command failed with one and no traceback."""
        assert self.exit_code != 0
        assert not self.stdout
        assert "Traceback" not in self.stderr
        assert self.stderr.count("Error: ") == 1, self.stderr
        return self.stderr.partition("Error: ")[2]


@pytest.fixture
def run_dgc(tmp_path, monkeypatch):
    """`run_dgc("info", path)` runs the command in this process, inside `tmp_path`."""
    from dgc.cli import cli

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")  # Results are wrapped to the terminal's width.

    def run_command(*arguments):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        return CommandResult(result.exit_code, result.stdout, result.stderr)

    return run_command


@pytest.fixture
def spawn_dgc(tmp_path):
    """A function that runs dgc in a subprocess. Keyword arguments set environment variables."""

    def run_command(*arguments, **environment):
        process = subprocess.run(
            [sys.executable, "-m", "dgc", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"COLUMNS": "100"} | environment,
            capture_output=True,
            text=True,
            timeout=600,
        )
        return CommandResult(process.returncode, process.stdout, process.stderr)

    return run_command
