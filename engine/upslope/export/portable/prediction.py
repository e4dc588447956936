"""A model's way from the table's own cells to its prediction, in any `Format`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Generic, NamedTuple

import numpy as np

from upslope.data.presets import Formula
from upslope.export.portable.inputs import Input, formula_inputs
from upslope.interchange.from_ensemble import FAR, Flat, flatten
from upslope.model.dates import MICROSECONDS_A_DAY
from upslope.model.form import Form
from upslope.model.language import Language, Value
from upslope.model.schema import Schema
from upslope.trees.ensemble import Ensemble

_DAYS_TO_1970 = 719_469  # from the last day of February in the year 0


class Moment(NamedTuple, Generic[Value]):
    """All missing for an empty cell. The month is 0 for text that is no date."""

    year: Value
    month: Value
    day: Value
    minutes: Value  # since midnight, less the time zone's offset
    seconds: Value


class Format(Language[Value]):
    """A language that also reads the cells of a table, and writes trees."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @abstractmethod
    def number(self, column: Input) -> Value:
        """Missing for NaN and the column's absent words."""

    @abstractmethod
    def level(self, column: Input) -> Value:
        """The level's position, or missing."""

    @abstractmethod
    def moment(self, column: Input) -> Moment[Value]: ...

    @abstractmethod
    def sum_flat(self, flat: Flat, features: Sequence[Value]) -> list[Value]:
        """Terms that add up to the sum of the trees."""

    def sum_trees(self, ensemble: Ensemble, features: Sequence[Value]) -> list[Value]:
        return self.sum_flat(flatten(ensemble, self.schema), features)


def prediction(do: Format[Value], form: Form, features: list[Input | Formula]) -> list[Value]:
    """The results of `Output.emit_all`. They are missing for a row that the model itself would refuse."""
    moments: dict[str, Moment[Value]] = {}

    def moment(column: Input) -> Moment[Value]:
        if column.name not in moments:
            moments[column.name] = do.moment(column)
        return moments[column.name]

    def encoded(feature: Input | Formula) -> Value:
        if isinstance(feature, Formula):
            given = [moment(each).year if each.is_text else encoded(each) for each in formula_inputs(feature)]
            return _computed(do, feature, given)
        if feature.kind == "levels":
            return do.level(feature)
        value = _days(do, moment(feature)) if feature.kind == "date" else do.number(feature)
        absent = [do("Equal", value, code) for code in feature.absent_values]
        if feature.finite and feature.kind == "number":
            absent.append(do("Less", FAR, do("Abs", value)))
        return do("Where", do.any_of(absent), np.nan, value) if absent else value

    values = [do.kept(encoded(feature)) for feature in features]
    results = form.output.emit_all(do, form.function.emit(do, values))

    # A month outside 1 to 12 marks text that is no date.
    refused = [do("Less", 5.5, do("Abs", do("Sub", each.month, 6.5))) for each in moments.values()]
    if not form.inputs.takes_missing:
        refused += [do("IsNaN", value) for value in values]
    return [do("Where", do.any_of(refused), np.nan, result) for result in results] if refused else results


def _computed(do: Language[Value], formula: Formula, given: list[Value]) -> Value:
    """Missing where the result would not be finite."""
    if formula.operation is np.log:
        return do("Where", do("Less", 0.0, given[0]), do("Log", *given), np.nan)
    if formula.operation is np.divide:
        return do("Where", do("Equal", given[1], 0.0), np.nan, do("Div", *given))
    if formula.operation is np.subtract:
        return do("Sub", *given)
    assert formula.operation is np.positive, "A preset's feature has a formula that cannot be exported."
    return given[0]


def _days(do: Language[Value], moment: Moment[Value]) -> Value:
    """As `to_days`, to the last bit: whole microseconds are exact, and are divided once."""

    def whole(value: Value, divisor: float) -> Value:
        return do("Floor", do("Div", value, divisor))

    # Years that start in March have their leap day last.
    early = do("Less", moment.month, 3.0)
    year = do("Sub", moment.year, do("Where", early, 1.0, 0.0))
    month = do("Add", moment.month, do("Where", early, 9.0, -3.0))
    leap_days = do("Add", do("Sub", whole(year, 4.0), whole(year, 100.0)), whole(year, 400.0))
    in_year = do("Add", whole(do("Add", do("Mul", month, 153.0), 2.0), 5.0), moment.day)
    days = do.total([do("Mul", year, 365.0), leap_days, in_year, -_DAYS_TO_1970])
    minutes = do("Add", do("Mul", days, 1440.0), moment.minutes)
    microseconds = do("Floor", do("Add", do("Mul", moment.seconds, 1e6), 1e-4))
    return do("Div", do("Add", do("Mul", minutes, 6e7), microseconds), MICROSECONDS_A_DAY)
