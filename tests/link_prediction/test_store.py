import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import dgc
from tests.link_prediction.random_graphs import sample_matrix, sample_pairs

pytestmark = pytest.mark.usefixtures("two_folds")

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def read_stored_keys(path):
    """Return the array names and the attribute keys, including nested keys, of the store `path`."""
    manifest = json.loads((path / "zarr.json").read_text())["attributes"]["dgc"]
    attribute_keys = {
        name: set(value) if isinstance(value, dict) else None
        for name, value in manifest["attributes"].items()
    }
    return set(manifest["arrays"]), attribute_keys


@pytest.mark.parametrize("graph_type", ["directed", "signed", "two-mode", "complete", "loops"])
def test_save_and_load_preserve_predictions(graph_type, tmp_path):
    matrix, _ = sample_matrix(graph_type, 30)
    predictor = dgc.fit_links(matrix, sample_pairs(matrix))
    predictor.save(tmp_path / "first.zarr")
    shutil.move(tmp_path / "first.zarr", tmp_path / "moved.zarr")
    loaded_predictor, pairs = (
        dgc.load_predictor(tmp_path / "moved.zarr"),
        np.argwhere(np.ones_like(matrix)),
    )
    assert np.array_equal(loaded_predictor.predict(pairs), predictor.predict(pairs))
    assert np.array_equal(loaded_predictor.best_links().pairs, predictor.best_links().pairs)
    assert repr(loaded_predictor) == repr(predictor)


def test_save_replaces_only_a_predictor_store_and_requires_force(tmp_path):
    graph = dgc.ingest(1 - np.eye(5), tmp_path / "graph.zarr")
    predictor, path = dgc.fit_links(graph), tmp_path / "links.zarr"
    predictor.save(path)
    with pytest.raises(dgc.StoreError, match="already exists"):
        predictor.save(path)
    predictor.save(path, force=True)
    with pytest.raises(dgc.StoreError, match="holds a graph"):
        predictor.save(tmp_path / "graph.zarr", force=True)
    with pytest.raises(dgc.StoreError, match="not a predictor"):
        dgc.load_predictor(tmp_path / "graph.zarr")
    shutil.rmtree(path / "ensemble_tables" / "c")
    with pytest.raises(dgc.StoreError, match="ensemble_tables"):
        dgc.load_predictor(path)


def test_version_1_store_predicts_recorded_values():
    predictor = dgc.load_predictor(DATA_DIRECTORY / "predictor-v1.zarr")
    links = predictor.score([("a0", "a1"), ("a0", "b3"), ("b2", "b4")])
    assert links.probability == pytest.approx([0.26136, 0.089222, 0.91953], rel=1e-3)
    assert links.expected_weight == pytest.approx([1.5631, 0.28943, 4.5499], rel=1e-3)


def test_version_1_store_with_fallback_glm_predicts_recorded_values():
    predictor = dgc.load_predictor(DATA_DIRECTORY / "predictor-pathless-v1.zarr")
    # Without the `pathless_*` arrays, the second and fourth probabilities would exceed 0.97.
    links = predictor.score([(0, 1), (1, 2), (1, 14), (13, 14)])
    assert links.probability == pytest.approx([0.81388, 0.82881, 0.23568, 0.73896], rel=1e-3)
    assert links.expected_weight == pytest.approx([4.0694, 3.3792, 0.23568, 3.0624], rel=1e-3)


def test_new_store_has_exactly_the_version_1_keys(tmp_path):
    # Weights and a mask with uneven coverage make the model use every optional component.
    matrix, pairs = sample_matrix("weighted", 24)[0], np.column_stack(np.triu_indices(24, 1))
    dgc.fit_links(matrix, observed=pairs[(pairs % 4 == 0).any(axis=1)]).save(tmp_path / "new.zarr")
    expected = read_stored_keys(DATA_DIRECTORY / "predictor-pathless-v1.zarr")
    assert read_stored_keys(tmp_path / "new.zarr") == expected
