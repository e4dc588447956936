import plotly.graph_objects as go
import pytest

from upslope.charts import style


def test_plotly_still_lets_a_figure_skip_validation():
    """Only its private `_validate` does that. A value that validation refuses shows that it works."""
    figure = style.figure([{"type": "scatter", "x": [1], "y": [2], "opacity": 7}], hovermode="never")
    drawn = figure.to_dict()
    assert drawn["data"][0]["opacity"] == 7 and drawn["layout"]["hovermode"] == "never"
    with pytest.raises(ValueError, match="opacity"):
        go.Figure(drawn["data"])
