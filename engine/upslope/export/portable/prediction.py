"""A model's way from the table's own cells to its prediction, in any `Language`."""

import numpy as np

from upslope.data.presets import Formula
from upslope.export.portable.inputs import Input, formula_inputs
from upslope.export.portable.language import Language, Moment, Value
from upslope.interchange.from_ensemble import FAR, flatten
from upslope.model.dates import MICROSECONDS_A_DAY
from upslope.model.form import Form
from upslope.model.output import Output
from upslope.svm.linear import Linear

_LARGEST_POWER = 700.0  # Databases refuse an exponential that a float64 cannot hold.
_DAYS_TO_1970 = 719_469  # from the last day of February in the year 0


def prediction(do: Language[Value], form: Form, features: list[Input | Formula]) -> Value:
    """Missing for a row that the model itself would refuse."""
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

    values, structure = [do.kept(encoded(feature)) for feature in features], form.function
    if isinstance(structure, Linear):
        terms = [_term(do, structure, feature, value) for feature, value in enumerate(values)]
        raw = do.total([structure.intercept, *terms])
    else:
        raw = do.total([structure.base, *do.sum_trees(flatten(structure, form.inputs.schema), values)])
    result = _response(do, form.output, raw)

    # A month outside 1 to 12 marks text that is no date.
    refused = [do("Less", 5.5, do("Abs", do("Sub", each.month, 6.5))) for each in moments.values()]
    if not form.inputs.takes_missing:
        refused += [do("IsNaN", value) for value in values]
    return do("Where", do.any_of(refused), np.nan, result) if refused else result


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


def _term(do: Language[Value], linear: Linear, feature: int, value: Value) -> Value:
    missing, slope = float(linear.missing[feature]), float(linear.slopes[feature])
    if feature in linear.level_terms:
        return do.lookup(value, linear.level_terms[feature], missing)
    coded = linear.coded.get(feature)
    term = do("Mul", slope, do.clip(value, coded.low, coded.high) if coded else value)
    for code, own in zip(coded.codes, coded.terms, strict=True) if coded else ():
        term = do("Where", do("Equal", value, float(code)), float(own), term)
    return do("Where", do("IsNaN", value), missing, term)


def _response(do: Language[Value], output: Output, raw: Value) -> Value:
    low, high = output.raw_range
    if output.link != "identity":
        low, high = max(low, -_LARGEST_POWER), min(high, _LARGEST_POWER)
    result = do.clip(do.kept(raw), low, high) if np.isfinite([low, high]).any() else raw
    if output.link == "log":
        result = do("Exp", result)
    elif output.link == "logit":
        result = do("Div", 1.0, do("Add", 1.0, do("Exp", do("Sub", 0.0, result))))
    if output.unit and output.unit.logged:
        result = do("Exp", result)
    return do("Mul", result, output.unit.scale) if output.unit and output.unit.scale != 1 else result
