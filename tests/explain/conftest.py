import pytest

from upslope.explain.violations import made_up_rows


@pytest.fixture
def without_probes(monkeypatch):
    """Leave the work to the exact search."""
    monkeypatch.setattr(made_up_rows, "PROBES", 1)
