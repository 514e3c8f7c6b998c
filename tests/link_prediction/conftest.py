import pytest


@pytest.fixture(
    params=["undirected", "directed", "weighted", "signed", "two-mode", "complete", "loops"]
)
def graph_type(request):
    return request.param


@pytest.fixture
def two_folds(monkeypatch):
    """Limit the ensemble to two folds, for tests that do not depend on the quality of the fit."""
    monkeypatch.setattr("dgc.link_prediction.model._MAX_FOLD_COUNT", 2)
