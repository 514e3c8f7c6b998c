from pathlib import Path

import numpy as np

import dgc
from dgc.storage.array_group import read_group

VERSION_1_STORE = Path(__file__).parents[1] / "data" / "kernel-v1.zarr"


def test_version_1_store_opens_and_predicts():
    features = {"id": ["ann", "bo", "cy"], "town": ["Ayr", "Ayr", "Ely"]}
    kernel = dgc.load_kernel(VERSION_1_STORE)
    same_town_prediction, different_town_prediction = kernel.predict(
        [("ann", "bo"), ("ann", "cy")], features
    )
    assert same_town_prediction > 2 * different_town_prediction


def test_new_store_has_exactly_the_version_1_keys(tmp_path):
    labels = np.arange(40) % 2
    weights = np.where(labels[:, None] == labels, 5.0, 1.0) * (1 - np.eye(40))
    dgc.fit_kernel(weights, labels, labels).save(tmp_path / "new.zarr")
    actual_group = read_group(tmp_path / "new.zarr", "fitted kernel")
    archived_group = read_group(VERSION_1_STORE, "fitted kernel")
    for keys, archived_keys in zip(actual_group[:2], archived_group[:2], strict=True):
        # The archived graph is unweighted. The weight GLM has the keys of the probability GLM.
        weight_keys = {key.replace("chances_", "weights_") for key in archived_keys}
        assert set(keys) == set(archived_keys) | weight_keys


def test_info_command_describes_a_kernel_store(run_dgc):
    planted = dgc.generate(300, 2)
    dgc.fit_kernel(planted.graph, planted.labels).save("kernel.zarr")
    assert "fitted on 300 vertices" in run_dgc("info", "kernel.zarr").stdout
