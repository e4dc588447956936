"""`.plot()` on a result. This is the one import that runs upward, and only when a user calls it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import plotly.graph_objects as go


class Plottable:
    def plot(self, *arguments: Any, **options: Any) -> "go.Figure":
        """A plotly figure. Curves take a `sign`, to mark what goes against it, and contributions a `row`."""
        from upslope.notebook.plots import plot

        return plot(self, *arguments, **options)
