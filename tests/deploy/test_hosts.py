"""Tests of the deploy/ scripts on four hosts: a scheduler, two workers and a client."""

import filecmp
import json
import shutil
import subprocess
import sys

import pytest

import dgc

SCHEDULER_ADDRESS = "tls://192.0.2.1:8786"
SERVERS = ("scheduler", "worker1", "worker2")

# Without a certificate, Dask's client fails before connecting, so it cannot test the server.
HANDSHAKE_SCRIPT = """
import socket, ssl, sys
certificate, *servers = sys.argv[1:]
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
if certificate:
    context.load_cert_chain(certificate + "/tls.crt", certificate + "/tls.key")
for server in servers:
    with socket.create_connection(server.split(":"), timeout=300) as connection:
        try:
            with context.wrap_socket(connection) as tls_socket:
                print("accepted" if tls_socket.recv(1) else "refused")
        except (ssl.SSLError, ConnectionError):
            print("refused")
"""
COUNT_TASKS_SCRIPT = """
import json, sys
from distributed import Client
with Client(sys.argv[1]) as client:
    print(json.dumps(client.run(lambda dask_worker: dask_worker.state.executed_count)))
"""


@pytest.fixture(scope="module")
def certificates(deploy_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    for name in ("trusted", "untrusted"):
        subprocess.run([deploy_directory / "make-certificates.sh", directory / name], check=True)
    return directory


@pytest.fixture(scope="module")
def run_as_client(hosts, deploy_directory, certificates):
    """Start the cluster with one key per host. Return a function that runs Python as client."""
    for name, host in hosts.items():
        role = name.rstrip("12")
        shutil.copytree(certificates / "trusted" / role, host.directory / "tls" / role)
    node_script, scheduler = deploy_directory / "node.sh", hosts["scheduler"]
    # Without a default route, the scheduler cannot detect its own address.
    scheduler.start_server(node_script, "scheduler", "--host", scheduler.address, DGC_TLS="tls")
    command = (node_script, "worker", SCHEDULER_ADDRESS, "--nthreads=1", "--memory-limit=2GiB")
    hosts["worker1"].start_server(*command, DGC_TLS="tls")
    hosts["worker2"].start_server(*command, "--no-nanny", DGC_TLS="tls")
    scheduler.wait_for_log(SCHEDULER_ADDRESS)
    for name in SERVERS[1:]:
        hosts[name].wait_for_log("Registered to")

    def run_python(*arguments, tls="tls"):
        return hosts["client"].run_command(
            node_script, "client", sys.executable, *arguments, DGC_TLS=str(tls)
        )

    return run_python


def test_cluster_and_threads_give_identical_labels(run_as_client, hosts, run_dgc, tmp_path):
    edge_file = tmp_path / "edges.txt"
    # Two slabs, and a signal-to-noise ratio low enough to expose a change in the search.
    dgc.generate(180_000, 4, degree=16, mixing=0.35, output=edge_file)
    command = ("compress", edge_file, "-k", 4, "--effort", "low", "--json", "--labels")
    expected = run_dgc(*command, tmp_path / "threads.csv").json
    process = run_as_client(
        "-m", "dgc", *command, tmp_path / "hosts.csv", "--scheduler", SCHEDULER_ADDRESS
    )
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["n_edges"] == expected["n_edges"]
    assert filecmp.cmp(tmp_path / "hosts.csv", tmp_path / "threads.csv", shallow=False)

    task_counts = json.loads(run_as_client("-c", COUNT_TASKS_SCRIPT, SCHEDULER_ADDRESS).stdout)
    active_workers = {
        worker.rpartition(":")[0] for worker, task_count in task_counts.items() if task_count > 10
    }
    assert active_workers == {f"tls://{hosts[name].address}" for name in SERVERS[1:]}


def test_every_exposed_port_requires_trusted_certificate(run_as_client, hosts, certificates):
    endpoints = {  # A set, as a worker listens on one port with both IPv4 and IPv6.
        f"{hosts[name].address}:{port}"
        for name in SERVERS
        for address, port in hosts[name].list_listening_sockets()
        if address != "127.0.0.1"
    }
    assert len(endpoints) == 4  # The scheduler, two workers and a nanny: no dashboard, no HTTP.

    def attempt_handshakes(certificate):
        command = sys.executable, "-c", HANDSHAKE_SCRIPT, certificate, *endpoints
        return hosts["client"].run_command(*command).stdout.split()

    assert attempt_handshakes(certificates / "trusted" / "client") == ["accepted"] * 4
    assert attempt_handshakes("") == ["refused"] * 4
    assert attempt_handshakes(certificates / "untrusted" / "client") == ["refused"] * 4


def test_missing_or_untrusted_certificate_prints_error(run_as_client, hosts, certificates):
    command = ("-m", "dgc", "generate", "-n", 99, "-o", "g.txt", "--scheduler", SCHEDULER_ADDRESS)
    no_certificate_process = hosts["client"].run_command(sys.executable, *command)
    for process in (
        no_certificate_process,
        run_as_client(*command, tls=certificates / "untrusted"),
    ):
        assert process.returncode != 0
        assert process.stderr.startswith(
            f"Error: Cannot connect to the scheduler at {SCHEDULER_ADDRESS}"
        )
        assert "Certificates are set" in process.stderr
    assert not (hosts["client"].directory / "g.txt").exists()
