import pytest

from upslope.trees.exact import proving


@pytest.fixture
def without_probes(monkeypatch):
    """Leave the work to the exact search."""
    monkeypatch.setattr(proving, "PROBES", 1)
