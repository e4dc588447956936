"""A column's distribution: as a strip small enough for a list, and as a chart."""

import html

import plotly.graph_objects as go

from upslope.charts.style import NEUTRAL, axis, figure, plain
from upslope.charts.text import shortened
from upslope.data.profile import Profile


def distribution_strip(profile: Profile) -> str:
    """HTML bars. A page shows twenty of these, which as plotly charts would take seconds to draw."""
    tallest = max(profile.shares, default=0) or 1
    bars = "".join(
        f'<div title="{html.escape(label)}: {share:.1%}" style="flex:1;background:{NEUTRAL};'
        f'border-radius:2px 2px 0 0;height:{max(share / tallest, 0.04 if share else 0):.0%}"></div>'
        for label, share in zip(profile.labels, profile.shares, strict=True)
    )
    return (
        f'<div role="img" aria-label="Distribution of {html.escape(profile.name)}" style="display:flex;'
        f'align-items:flex-end;gap:1px;height:2.2rem;border-bottom:1px solid {NEUTRAL}66">{bars}</div>'
    )


def distribution_chart(profile: Profile) -> go.Figure:
    places = list(range(len(profile.labels)))
    bars = {
        "type": "bar",
        "x": places,
        "y": list(profile.shares),
        "customdata": [plain(label) for label in profile.labels],
        "marker": {"color": NEUTRAL},
        "hovertemplate": "%{customdata}: %{y:.1%}<extra></extra>",
    }
    step = 1 if len(places) <= 12 else 4
    names = [plain(shortened(label, 24)) for label in profile.labels[::step]]
    return figure(
        [bars],
        height=210,
        margin={"t": 8},
        bargap=0.08,
        xaxis=axis(tickvals=places[::step], ticktext=names, showgrid=False),
        yaxis=axis("Share of known values", tickformat=".0%"),
    )
