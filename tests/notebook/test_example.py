import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "review.ipynb"


def test_the_example_notebook_runs_and_shows_summaries_and_charts(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(str(Path(place).resolve()) for place in sys.path))
    notebook = nbformat.read(EXAMPLE, as_version=4)
    options = {"resources": {"metadata": {"path": tmp_path}}, "skip_cells_with_tag": "opens-the-dashboard"}
    NotebookClient(notebook, timeout=600, **options).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("application/vnd.plotly.v1+json" in each for each in shown) == 5
    assert sum("proved for the constrained model" in each.get("text/html", "") for each in shown) == 2
    assert (tmp_path / "review.html").stat().st_size > 100_000
