"""Stores, spill files and external arrays in an S3 bucket, served by moto on loopback."""

import json
import os
import pickle
import platform
import socket
import subprocess
import sys
import tempfile
import time
from contextvars import Context

import fsspec
import numpy as np
import pytest
import zarr
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import dgc
from dgc.execution.context import use_resources
from dgc.execution.pass_runner import PassRunner
from dgc.execution.reductions import CONCATENATE, SUM, reduce_with
from dgc.io.builder import external_graph
from dgc.io.builder.external_graph import open_array
from dgc.io.table_writer import write_labels
from dgc.storage import atomic_write
from dgc.storage.array_group import read_group, write_group
from dgc.storage.atomic_write import reserve_output
from dgc.storage.external_array import open_zarr
from dgc.storage.paths import get_filesystem, read_bytes, remove_path, write_bytes

SECRET = "dummy-secret-for-moto"


def update_environment(variables):
    for name, value in variables.items():
        os.environ.pop(name, None) if value is None else os.environ.update({name: value})


@pytest.fixture(scope="module")
def endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    original_variables = {name: os.environ.get(name) for name in variables}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            update_environment(variables)
            yield variables
        finally:
            update_environment(original_variables)
            server.kill()


@pytest.fixture
def s3(endpoint):
    filesystem = fsspec.filesystem("s3", use_listings_cache=False)
    filesystem.mkdir("bucket")
    yield filesystem
    filesystem.rm("bucket", recursive=True)


def test_workers_ingest_to_a_bucket_with_their_own_credentials(s3, endpoint, small_scale, client):
    planted = dgc.generate(400, 2, degree=12)
    client.run(lambda: os.environ.update(endpoint))
    with use_resources(scratch="s3://bucket/scratch"):
        graph = dgc.generate(400, 2, degree=12, output="s3://bucket/g.zarr").graph
    with PassRunner(graph) as runner:
        columns = runner.run_pass(reduce_with(CONCATENATE)(lambda slab: slab.out_rows.indices))
    np.testing.assert_array_equal(columns, planted.graph.to_scipy().indices)
    assert s3.ls("bucket") == ["bucket/g.zarr"]
    serialized = b"".join(s3.cat(s3.find("bucket")).values()) + pickle.dumps(graph)
    assert SECRET.encode() not in serialized
    s3.rm("bucket/g.zarr/indices/c/0")
    with (
        pytest.raises(dgc.StoreError, match=r"s3://bucket/g\.zarr is corrupt"),
        PassRunner(graph) as runner,
    ):
        runner.run_pass(reduce_with(SUM)(lambda _: 0))


def test_remote_store_is_locked_and_recovers_from_an_interrupted_replacement(s3, monkeypatch):
    url = "s3://bucket/s.zarr"
    stale_lock = {"host": platform.node(), "pid": os.getpid(), "started": 0}
    s3.pipe("bucket/.s.zarr.dgc-partial/lock", json.dumps(stale_lock).encode())
    write_group(url, "summary", {"old": np.arange(3)}, {})
    with pytest.raises(dgc.StoreError, match="force=True"):
        write_group(url, "summary", {}, {})
    with reserve_output(url, force=True), pytest.raises(dgc.StoreError, match="Another run"):
        Context().run(write_group, url, "summary", {}, {}, force=True)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(atomic_write, "write_bytes", None)
        write_group(url, "summary", {"partial": np.arange(4)}, {}, force=True)
    with pytest.raises(dgc.StoreError, match="unfinished"):
        read_group(url, "summary")
    write_group(url, "summary", {"new": np.arange(5)}, {})
    assert read_group(url, "summary").arrays["new"].read().tolist() == [0, 1, 2, 3, 4]
    assert s3.find("bucket") == [
        f"bucket/s.zarr/{key}" for key in ("new/c/0", "new/zarr.json", "zarr.json")
    ]


def test_external_array_is_pickled_without_credentials(s3, monkeypatch):
    monkeypatch.setattr(external_graph, "MAX_IN_MEMORY_ENTRIES", 0)
    credentials = {"key": "dummy", "secret": SECRET}
    array = zarr.create_array(
        "s3://bucket/a.zarr", data=np.ones((9, 9)), storage_options=credentials
    )
    assert SECRET.encode() in pickle.dumps(array)
    pickled = pickle.dumps(open_array(array).channels)
    assert SECRET.encode() not in pickled
    assert pickle.loads(pickled).out_matrix.read_rows(0, 9).data.sum() == 81


SPECIAL_CHARACTER_NAMES = st.lists(
    st.sampled_from(["[2]", "[", "]", "*", "?", "#", "@", ";", "%32", "::", " ", "{2}", "é"]),
    min_size=1,
    max_size=3,
).map("".join)


def check_paths_are_literal(root, name):
    """Write, replace and read paths with `name`, next to the paths that it matches as a pattern."""
    directory, sibling_directory = f"{root}/exp{name}x", f"{root}/exp2x"
    sibling_keys = [
        f"{sibling_directory}/{key}" for key in ("g2.zarr/indices/c/0", "d2.csv", "l2.csv")
    ]
    for key in sibling_keys:
        write_bytes(key, b"8,9\n")
    write_bytes(edge_file := f"{directory}/d{name}.csv", b"1,2\n2,3\n")
    store, table = f"{directory}/g{name}.zarr", f"{directory}/l{name}.csv"
    write_group(store, "graph", {"stale": np.arange(2)}, {})
    dgc.ingest(edge_file, store, force=True)
    write_labels(table, np.arange(1), np.arange(1))
    assert dgc.load(store).ids.tolist() == dgc.load(f"{directory}/d*.csv").ids.tolist() == [1, 2, 3]
    assert open_zarr(store)["indices"][:].tolist() == [1, 0, 2, 1]
    assert read_bytes(table) == b"id,block\n0,0\n"
    assert [read_bytes(key) for key in sibling_keys] == [b"8,9\n"] * 3
    keys = get_filesystem(root).find(root)
    assert not [key for key in keys if "dgc-partial" in key or "stale" in key]


@given(SPECIAL_CHARACTER_NAMES)
@example("#?")
def test_local_paths_are_literal(name):
    with tempfile.TemporaryDirectory() as root:
        check_paths_are_literal(root, name)


# Each example takes seconds, so `max_examples` is 1/25 of the Hypothesis profile's value.
@settings(max_examples=settings().max_examples // 25, suppress_health_check=list(HealthCheck))
@given(SPECIAL_CHARACTER_NAMES)
@example("*?@#::%32")
def test_remote_paths_are_literal(s3, name):
    try:
        check_paths_are_literal("s3://bucket/root", name)
    finally:
        remove_path("s3://bucket/root")
