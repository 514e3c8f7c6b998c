import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_wine, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from dgc.estimators import CompressedClustering, CompressedKernelPCA, KernelCompression


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator_class", [CompressedClustering, KernelCompression, CompressedKernelPCA]
)
def test_estimator_passes_sklearn_checks(estimator_class):
    assert "failed" not in {check["status"] for check in check_estimator(estimator_class())}


def test_clustering_works_as_final_pipeline_step():
    points, true_labels = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), CompressedKernelPCA(3), CompressedClustering(3))
    assert adjusted_rand_score(true_labels, pipeline.fit_predict(points)) > 0.7
    assert adjusted_rand_score(true_labels, pipeline.predict(points)) > 0.7


def test_block_similarities_work_as_classifier_features():
    points, true_labels = make_moons(400, noise=0.1, random_state=0)
    pipeline = make_pipeline(KernelCompression(20), LogisticRegression(alpha=0.01))
    assert (
        pipeline.fit(points[:300], true_labels[:300]).score(points[300:], true_labels[300:]) > 0.95
    )


@pytest.mark.parametrize("estimator_class", [KernelCompression, CompressedKernelPCA])
def test_precomputed_kernel_matches_gaussian_kernel(estimator_class):
    points = make_moons(80, noise=0.1, random_state=0)[0]
    train, test = points[:60], points[60:]
    precomputed = estimator_class(3, kernel="precomputed").fit(rbf_kernel(train, gamma=1))
    expected = estimator_class(3, bandwidth=1).fit(train).transform(test)
    np.testing.assert_allclose(
        precomputed.transform(rbf_kernel(test, train, gamma=1)), expected, atol=1e-9
    )


def test_only_estimators_module_requires_sklearn():
    code = (
        "import sys; sys.modules['sklearn'] = None; import dgc\n"
        "print(dgc.cluster(dgc.kernel_graph([[0], [1], [8], [9]]), 2).labels)\n"
        "import dgc.estimators"
    )
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.stdout == "[0 0 1 1]\n"
    assert "needs scikit-learn" in process.stderr
