"""Tests of the deploy/ files that require neither Docker, Kubernetes nor Slurm."""

import os
import subprocess

import pytest
import yaml


def run_command(*command, **environment):
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_keys_are_private_and_never_replaced(deploy_directory, tmp_path):
    script, directory = deploy_directory / "make-certificates.sh", tmp_path / "my keys"
    assert run_command(script, directory).returncode == 0
    files = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    keys = {path: content for path, content in files.items() if b"PRIVATE KEY" in content}
    assert sorted(path.parent.name for path in keys) == ["client", "scheduler", "worker"]
    assert len(set(keys.values())) == 3
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *keys))
    assert "exists" in run_command(script, directory).stderr
    assert all(path.read_bytes() == content for path, content in files.items())
    assert "Usage" in run_command(script, tmp_path / "other", "invalid").stderr
    assert os.listdir(tmp_path) == ["my keys"]


@pytest.mark.parametrize("role", ["scheduler", "worker", "client"])
def test_node_fails_without_certificates(deploy_directory, tmp_path, role):
    process = run_command(deploy_directory / "node.sh", role, "--help", DGC_TLS=str(tmp_path))
    assert process.returncode == 1
    assert f"Cannot read {tmp_path}/{role}/ca.crt" in process.stderr


def test_compose_publishes_no_port_and_gives_each_role_its_own_key(deploy_directory):
    services = yaml.safe_load((deploy_directory / "compose.yaml").read_text())["services"]
    for name, role in {"scheduler": "scheduler", "worker": "worker", "dgc": "client"}.items():
        assert not {"ports", "network_mode"} & set(services[name])
        [key_volume] = [volume for volume in services[name]["volumes"] if "DGC_TLS" in volume]
        assert key_volume.endswith(f"/{role}:/etc/dgc/tls/{role}:ro")


def test_kubernetes_exposes_nothing_and_gives_each_role_its_own_key(deploy_directory):
    directory, roles = deploy_directory / "kubernetes", []
    for name in yaml.safe_load((directory / "kustomization.yaml").read_text())["resources"]:
        for resource in yaml.safe_load_all((directory / name).read_text()):
            assert resource["spec"].get("type", "ClusterIP") == "ClusterIP"
            if pod := resource["spec"].get("template", {}).get("spec"):
                [container] = pod["containers"]
                assert "command" not in container  # It would override the entry point, node.sh.
                roles.append(role := container["args"][0])
                secrets = [
                    volume["secret"]["secretName"]
                    for volume in pod["volumes"]
                    if "secret" in volume
                ]
                assert secrets == [f"dgc-{role}-tls"]
                assert f"/etc/dgc/tls/{role}" in [
                    mount["mountPath"] for mount in container["volumeMounts"]
                ]
    assert roles == ["scheduler", "worker", "client"]
