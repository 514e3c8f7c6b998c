"""Fixtures for hosts in network namespaces, joined by a bridge and with no external route."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import pytest

TIMEOUT_SECONDS = 600


def run_ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


class Host:
    """A network namespace with an IP address and a working directory."""

    def __init__(self, namespace, address, directory, cleanup):
        self.address, self.directory, self._cleanup = address, directory, cleanup
        self._command_prefix = ["ip", "netns", "exec", namespace]
        directory.mkdir()

    def _start_process(self, command, environment, **streams):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        process = subprocess.Popen(
            [*self._command_prefix, *map(str, command)],
            cwd=self.directory,
            env=os.environ | {"PATH": path, "TMPDIR": str(self.directory)} | environment,
            text=True,
            start_new_session=True,
            **streams,
        )
        self._cleanup.callback(_kill_process_group, process)
        return process

    def run_command(self, *command, **environment):
        process = self._start_process(
            command, environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        output = process.communicate(timeout=TIMEOUT_SECONDS)
        return subprocess.CompletedProcess(command, process.returncode, *output)

    def start_server(self, *command, **environment):
        with open(self.directory / "log", "w") as log:
            self._server = self._start_process(command, environment, stdout=log, stderr=log)

    def wait_for_log(self, text):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while text not in (log := (self.directory / "log").read_text()):
            assert self._server.poll() is None and time.monotonic() < deadline, log
            time.sleep(0.05)

    def list_listening_sockets(self):
        """Return the (address, port) of every listening TCP socket."""
        lines = self.run_command("ss", "--no-header", "--listening", "--tcp", "--numeric").stdout
        return [tuple(line.split()[3].rsplit(":", 1)) for line in lines.splitlines()]


def _kill_process_group(process):
    if process.returncode is None:  # The PID of a reaped process may have been reused.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="session")
def deploy_directory():
    if not (shutil.which("bash") and shutil.which("openssl")):
        pytest.skip("the scripts in deploy/ require bash and openssl")
    return Path(__file__).resolve().parents[2] / "deploy"


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root on Linux can create network namespaces")
    if not (shutil.which("ip") and shutil.which("ss")):
        pytest.skip("`ip` or `ss` is missing: install iproute2")
    switch_namespace = f"dgc-{uuid4().hex[:8]}"
    directory = tmp_path_factory.mktemp("hosts")
    hosts_by_name = {}
    with ExitStack() as exit_stack:
        try:
            run_ip(f"netns add {switch_namespace}")
            exit_stack.callback(run_ip, f"netns delete {switch_namespace}")
            run_ip(f"-n {switch_namespace} link add name bridge0 up type bridge")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot create the test network: {error.stderr.decode().strip()}")
        for i, name in enumerate(["scheduler", "worker1", "worker2", "client"], 1):
            namespace, address = f"{switch_namespace}-{name}", f"192.0.2.{i}"
            run_ip(f"netns add {namespace}")
            exit_stack.callback(run_ip, f"netns delete {namespace}")
            run_ip(
                f"-n {switch_namespace} link add name port{i} type veth "
                f"peer name eth0 netns {namespace}"
            )
            run_ip(f"-n {switch_namespace} link set port{i} master bridge0 up")
            run_ip(f"-n {namespace} address add {address}/24 dev eth0")
            run_ip(f"-n {namespace} link set eth0 up")
            run_ip(f"-n {namespace} link set lo up")
            hosts_by_name[name] = Host(namespace, address, directory / name, exit_stack)
        yield hosts_by_name
