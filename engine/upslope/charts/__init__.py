"""Results as plotly figures, shared by the pages and the report."""

from pathlib import Path

STYLESHEET = Path(__file__).parent / "charts.css"
