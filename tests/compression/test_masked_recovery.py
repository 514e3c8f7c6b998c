"""Block recovery from partially observed matrices."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import dgc

MODELS = ["least-squares", "bernoulli", "degree-corrected"]
N, K = 240, 3


@pytest.fixture(scope="module")
def masked_instance():
    """A matrix, its labels, and a mask that has a different block structure."""
    rng = np.random.default_rng(0)
    labels, mask_labels = rng.integers(K, size=(2, N))
    upper = np.triu(rng.random((N, N)) < np.where(labels[:, None] == labels, 0.7, 0.35), 1)
    unobserved = np.triu((mask_labels[:, None] != mask_labels) & (rng.random((N, N)) < 0.7), 1)
    return (upper | upper.T).astype(float), labels, unobserved | unobserved.T


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("option", ["unobserved", "observed", "missing"])
def test_unobserved_pairs_are_not_treated_as_zeros(masked_instance, model, option):
    values, labels, unobserved = masked_instance
    option_values = {
        "unobserved": np.argwhere(unobserved),
        "observed": np.argwhere(~unobserved),
        "missing": True,
    }
    matrix = np.where(unobserved, np.nan if option == "missing" else 0, values)
    summary = dgc.compress(matrix, K, model, **{option: option_values[option]})
    assert adjusted_rand_score(labels, summary.labels) > 0.9
    assert summary.reduced == pytest.approx(0.35 + 0.35 * np.eye(K), abs=0.04)


def test_zero_filling_without_a_mask_fails_to_recover_blocks(masked_instance):
    values, labels, unobserved = masked_instance
    assert adjusted_rand_score(labels, dgc.compress(values * ~unobserved, K).labels) < 0.2


@pytest.mark.parametrize(
    "options", [*({"model": model} for model in MODELS), {"solver": "multiplicative"}]
)
def test_summary_is_independent_of_unobserved_values(masked_instance, options):
    values, _, unobserved = masked_instance
    noise = np.random.default_rng(1).normal(size=values.shape)
    zero_filled_summary, noise_filled_summary = (
        dgc.compress(
            np.where(unobserved, fill_values, values),
            K,
            unobserved=np.argwhere(unobserved),
            **options,
        )
        for fill_values in (0, noise)
    )
    assert (zero_filled_summary.labels == noise_filled_summary.labels).all()
    assert (zero_filled_summary.reduced == noise_filled_summary.reduced).all()
    assert zero_filled_summary.fit == noise_filled_summary.fit


@pytest.mark.parametrize("model", MODELS)
def test_unobserved_block_pair_gets_the_global_mean(masked_instance, model):
    labels, means = masked_instance[1], np.array([[0.9, 0, 0.1], [0, 0.3, 0.7], [0.1, 0.7, 0.1]])
    upper = np.triu(np.random.default_rng(0).random((N, N)) < means[labels][:, labels], 1)
    values, unobserved = upper | upper.T, labels[:, None] + labels == 1
    summary = dgc.compress(values, K, model, unobserved=np.argwhere(unobserved))
    assert adjusted_rand_score(labels, summary.labels) == 1
    r, s = (summary.labels[labels == block][0] for block in (0, 1))
    assert summary.pairs[r, s] == 0
    assert summary.reduced[r, s] == pytest.approx(values[~unobserved].mean(), abs=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_no_observed_pairs_gives_one_finite_block(masked_instance, model):
    summary = dgc.compress(masked_instance[0], model=model, observed=[])
    assert summary.reduced.tolist() == [[0]]


def test_compress_command_accepts_mask_and_solver_options(run_dgc, tmp_path):
    (tmp_path / "edges.txt").write_text("a x\na y\nb x\nb y\nc x\n")
    (tmp_path / "unobserved.csv").write_text("source,target\nc,y\n")
    options = "--unobserved", "unobserved.csv", "--solver", "multiplicative", "-k", 2, "--json"
    assert run_dgc("compress", "edges.txt", *options).json["reduced"] == [[0, 1], [1, 0]]
    (tmp_path / "unobserved.csv").write_text("c,zed\n")
    assert "'zed'" in run_dgc("compress", "edges.txt", *options).error
