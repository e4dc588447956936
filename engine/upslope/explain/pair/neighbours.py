"""One row beside another: the rows that are most like it, and what makes their predictions differ."""

from itertools import compress

import numpy as np

from upslope.arrays import Flags, Floats
from upslope.experiment.case import Case, ValueInputs
from upslope.experiment.labels import ModelLabel
from upslope.explain.shapley import Contributions, explain_rows
from upslope.explain.stability.groups import is_place_code
from upslope.explain.words import LIMIT, Cell, TextTable, names_of
from upslope.model.estimator import Model

MOST_SIMILAR = 5
_FARTHEST = 2.0  # in standard deviations. Another level, or a missing value, counts as this far.


def differences(case: Case, other: Case, value_inputs: ValueInputs) -> dict[ModelLabel, Contributions]:
    """The parts of the gap from the other row's prediction to this one's, named like "Grade: 7 → 9".

    They are Shapley values against that one row, so they add up exactly. Parts that are zero are left out.
    """
    names = [
        f"{each.quantity.label}: {each.show(other.values[name])} → {each.show(case.values[name])}"
        for name, each in value_inputs.items()
    ]
    found = {}
    for label, model in case.pair.models.items():
        if model.structure().is_exact:
            parts = explain_rows(model, case.matrix, other.matrix)
            raw = np.array([parts.base, parts.base + parts.values.sum()])
            limited = raw.clip(*model.raw_range)
            values = np.append(parts.values, [np.diff(limited - raw)], axis=1)
            found[label] = Contributions(limited[0], values, ())
    counts = np.any([each.values[0] for each in found.values()], axis=0)
    kept = tuple(compress([*names, LIMIT], counts))
    return {label: Contributions(each.base, each.values[:, counts], kept) for label, each in found.items()}


def most_similar(case: Case) -> list[int]:
    """The numbers of the nearest other rows. A feature counts by how much the constrained model uses it."""
    dataset, model = case.pair.dataset, case.pair.constrained
    distances = np.zeros(len(dataset))
    for column, weight in zip(model.schema_.columns, _reliance(model), strict=True):
        cells, own = dataset.X[column.name], case.values[column.name]
        values = column.encode(cells)
        gaps = np.full(len(values), np.nan)
        amounts = column.ordinary(values)
        if column.kind != "category" and not is_place_code(column.name, cells):
            known = amounts[np.isfinite(amounts)]
            spread = known.std() if len(known) else 0
            gaps = np.abs(amounts - column.ordinary(np.array([own]))) / (spread or 1)
        distances += weight * np.where(_same(values, own), 0, np.fmin(gaps, _FARTHEST))
    nearest = dataset.X.index[np.argsort(distances, kind="stable")[: MOST_SIMILAR + 1]]
    return [int(number) for number in nearest if number != case.number][:MOST_SIMILAR]


def _reliance(model: Model) -> list[float]:
    """Each feature's mean contribution by size. A little is added, so that unused features break ties."""
    sizes = np.abs(explain_rows(model, model.background_).values).mean(axis=0)
    return list(sizes / (sizes.sum() or 1) + 1e-6)


def similar_table(case: Case, numbers: list[int], identifiers: list[str]) -> TextTable:
    """This row, and under it those rows, each with what it differs in and what really happened."""
    pair, dataset = case.pair, case.pair.dataset
    lines = []
    for each in (case, *(Case(pair, number) for number in numbers)):
        is_same = _same(case.matrix[0], each.matrix[0])
        predicted = pair.response.show(pair.constrained.response(each.matrix)[0])
        name = each.cell(identifiers[0]) if identifiers else ""
        differs = "This row" if each is case else names_of(dataset, compress(dataset.features, ~is_same), 4)
        lines.append((Cell(f"{each.number + 1:,}", name), differs or "Nothing", predicted, each.outcome))
    header = "Row", "Differs in", "Constrained model", "What really happened"
    return TextTable.of(header, lines, text_columns=2)


def _same(first: Floats, second: Floats | float) -> Flags:
    return (first == second) | (np.isnan(first) & np.isnan(second))
