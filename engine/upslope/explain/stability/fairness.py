"""Both models' figures in each group of a protected column, and the features that stand in for it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Flags, Ints
from upslope.data.dataset import Dataset
from upslope.data.leakage import bins_of
from upslope.experiment.pair import Call, Pair, directly
from upslope.experiment.protected import Bands
from upslope.explain.stability import estimates
from upslope.explain.stability.estimates import Estimate, Outcomes
from upslope.explain.stability.groups import MOST_GROUPS, Grouping, group_rows
from upslope.explain.stability.measures import Figures, Measure, Measures
from upslope.explain.stability.study import Study, study_of

# Each measure's name in a table for Python.
COLUMNS: dict[Measure, str] = {
    "approval": "approval_rate",
    "impact": "impact_ratio",
    "wrong": "error_rate",
    "false_yes": "false_positive_rate",
    "false_no": "false_negative_rate",
    "ratio": "predicted_to_actual",
    "gap": "calibration_gap",
    "error": "rmse",
}
_PROXY_ROWS, _PROXY_BINS, _PROXY_GROUPS, _FEWEST_MEMBERS = 10_000, 20, 8, 10


@dataclass(frozen=True)
class GroupMeasures(Measures):
    """The measures that protected groups are compared on."""

    @property
    def titles(self) -> dict[Measure, str]:
        usual, titles = super().titles, dict[Measure, str]()
        if self.cutoff is not None:
            titles |= {"approval": usual["approval"], "impact": "Impact ratio"}
        if self.is_yes_no:
            titles |= {"wrong": "Error rate", "false_yes": "False positives", "false_no": "False negatives"}
        if self.is_amount or self.kind == "count":
            titles["ratio"] = "Predicted ÷ actual"
        if "gap" in usual and ("ratio" not in titles or self.quantile is not None):
            titles["gap"] = usual["gap"]
        return titles if self.is_yes_no else titles | {"error": usual["error"]}

    def figures(self, rows: Outcomes, dispersion: float) -> Figures:
        """All but the impact ratio, which needs the other groups."""
        usual = super().figures(rows, dispersion)
        found = dict(usual.estimates)
        if self.is_yes_no and self.cutoff is not None:
            is_yes = rows.actual == 1
            wrong = (rows.predicted >= self.cutoff) != is_yes
            found["wrong"] = estimates.share_of(rows, wrong)
            found["false_yes"], found["false_no"] = (_share_among(rows, wrong, x) for x in (~is_yes, is_yes))
        if "ratio" in self.titles:
            actual, predicted = self.target.real(rows.actual), self.target.real(rows.predicted)
            real = rows._replace(actual=actual, predicted=predicted)
            gap = estimates.relative_gap(real) if actual.any() else Estimate(np.nan)
            found["ratio"] = Estimate(*np.maximum(np.add(gap, 1), 0).tolist())
        return usual._replace(estimates=found)


def _share_among(rows: Outcomes, flags: Flags, among: Flags) -> Estimate:
    places = np.flatnonzero(among)
    return estimates.share_of(rows.take(places), flags[places]) if len(places) else Estimate(np.nan)


def ratio_of_shares(top: Estimate, bottom: Estimate) -> Estimate:
    """The interval is recovered from those of the two independent shares (MOVER-R; Newcombe, 2016)."""
    if not bottom.value:
        return Estimate(np.nan)
    both = top.value * bottom.value
    top_low, top_high, bottom_low, bottom_high = (
        end * (2 * share.value - end) for share in (top, bottom) for end in (share.low, share.high)
    )
    low = top_low / (both + np.sqrt(both**2 - top_low * bottom_high)) if top.value else 0.0
    high = (both + np.sqrt(both**2 - top_high * bottom_low)) / bottom_low
    return Estimate(top.value / bottom.value, float(low), float(high))


def most_favoured(groups: list[Figures]) -> int:
    """The place of the group with the highest approval rate. Of equal ones, it is the largest."""
    rates = [(round(each.estimates["approval"].value, 12), each.rows) for each in groups]
    return rates.index(max(rates))


def protected_groups(rows: Dataset, name: str, bands: Bands) -> Grouping:
    """Small groups are withheld even in a public table. Of very many, the smallest are taken together."""
    grouping = group_rows(rows, name, bands=bands, is_private=True)
    if len(grouping.names) <= MOST_GROUPS:
        return grouping
    return grouping.ranked(np.argsort([-len(members) for members in grouping.members()], kind="stable"))


def protected_study(pair: Pair, name: str, call: Call = directly) -> Study:
    grouping = call(protected_groups, pair.test, name, pair.experiment.protected[name])
    study = study_of(pair, grouping, GroupMeasures.of(pair), call)
    if study.measures.cutoff is None:
        return study
    return replace(study, figures={model: _with_impact(*each) for model, each in study.figures.items()})


def _with_impact(everyone: Figures, *groups: Figures) -> list[Figures]:
    rates = [each.estimates["approval"] for each in groups]
    ratios = [Estimate(np.nan)] * len(groups)
    if groups and rates[best := most_favoured(list(groups))].value:
        ratios = [ratio_of_shares(rate, rates[best]) for rate in rates]
        ratios[best] = Estimate(1.0)
    return [
        each._replace(estimates=each.estimates | {"impact": ratio})
        for each, ratio in zip((everyone, *groups), (Estimate(np.nan), *ratios), strict=True)
    ]


def fairness_frame(studies: dict[str, Study]) -> pd.DataFrame:
    """A line for each column, group and model. A measure that does not apply is NaN."""
    lines = [
        [name, group, model.role, each.rows, each.small]
        + [end for measure in COLUMNS for end in _estimate(study, each, measure)]
        for name, study in studies.items()
        for model, (_, *groups) in study.figures.items()
        for group, each in zip(study.grouping.names if study.grouping else (), groups, strict=True)
    ]
    figures = [f"{name}{end}" for name in COLUMNS.values() for end in ("", "_low", "_high")]
    return pd.DataFrame(lines, columns=["column", "group", "model", "rows", "small", *figures])


def _estimate(study: Study, figures: Figures, measure: Measure) -> Estimate:
    return figures.estimates[measure] if measure in study.measures.titles else Estimate(np.nan)


class Proxy(NamedTuple):
    """How well one feature alone tells a group from the other rows: the group that it tells best."""

    feature: str
    group: str
    auc: Estimate

    @property
    def at_least(self) -> float:
        return self.auc.value if np.isnan(self.auc.low) else self.auc.low


def proxies_of(train: Dataset, name: str, bands: Bands, features: tuple[str, ...]) -> list[Proxy]:
    """The surest first. Half of a sample gives a group's share in each bin, and the other half is scored."""
    grouping = protected_groups(train, name, bands)
    rows = np.random.default_rng(0).permutation(len(train))[:_PROXY_ROWS]
    codes, half = grouping.codes[rows], len(rows) // 2
    sizes = [
        min(part.sum() for flags in (codes == code, codes != code) for part in np.split(flags, [half]))
        for code in range(len(grouping.names))
    ]
    largest = np.argsort(np.negative(sizes), kind="stable")[:_PROXY_GROUPS]
    tried = {grouping.names[code]: codes == code for code in largest if sizes[code] >= _FEWEST_MEMBERS}
    found = []
    for feature in features if tried else ():
        bins = bins_of(train.X[feature].take(rows), _PROXY_BINS)
        each = [Proxy(feature, group, _told_apart(bins, members, half)) for group, members in tried.items()]
        found.append(max(each, key=lambda proxy: round(proxy.at_least, 9)))
    return sorted(found, key=lambda proxy: -proxy.at_least)


def _told_apart(bins: Ints, members: Flags, half: int) -> Estimate:
    """A bin with few rows is drawn towards the group's share of all."""
    inside, rows = (np.bincount(bins[:half], w, bins.max() + 1) for w in (members[:half], np.ones(half)))
    scores = ((inside + members[:half].mean()) / (rows + 1))[bins[half:]]
    scored = Outcomes(members[half:].astype(np.float64), scores, np.ones(len(scores)))
    return estimates.area_under_curve(scored.take(np.argsort(scores)))
