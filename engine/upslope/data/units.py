"""How a column, a user's label for it, and a model's raw output are shown in real units."""

import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import logit

from upslope.arrays import Floats
from upslope.errors import InputError
from upslope.model.codes import Code, without_codes
from upslope.model.dates import from_days, to_days
from upslope.model.estimator import Model
from upslope.model.output import Link, inverse_link
from upslope.model.schema import Column
from upslope.model.steps import LARGEST, Chain, apply, bisect

LONGEST_LABEL, LONGEST_UNIT = 80, 20


@dataclass(frozen=True)
class Quantity:
    """The link between a column's *encoded* values, which models see, and its *real* ones, which people do.

    A number is `scale` times the encoded value, after undoing a natural log if `logged`. A date is encoded as
    days since 1970 and a level as its position in `levels`, as in `model.schema`. All text here is plain.
    """

    name: str
    label: str = ""
    description: str = ""
    unit: str = ""
    prefix: str = ""
    logged: bool = False
    scale: float = 1.0
    kind: Literal["number", "date", "ordered", "category", "share"] = "number"
    levels: tuple[str, ...] = ()
    grouped: bool = True  # False for years and codes, which take no thousands separator
    codes: tuple[Code, ...] = ()  # special codes, whose values are encoded ones

    def __post_init__(self) -> None:
        if not self.label:
            object.__setattr__(self, "label", self.name)

    @classmethod
    def of_column(cls, column: Column) -> Self:
        """For a model's column of which no label or unit is known."""
        levels, codes = tuple(map(str, column.levels)), tuple(map(Code, column.codes))
        return cls(column.name, kind=column.kind, levels=levels, codes=codes)

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordered", "category")

    @property
    def axis_title(self) -> str:
        unit = self.unit or self.prefix
        return f"{self.label} ({unit})" if unit else self.label

    def describing(self, values: "pd.Series[Any]", codes: tuple[Code, ...] = ()) -> Self:
        """This quantity with the kind and levels of a typed column and, if it is a number, these codes."""
        if isinstance(values.dtype, pd.CategoricalDtype):
            levels = tuple(values.dtype.categories)
            return replace(self, kind="ordered" if values.dtype.ordered else "category", levels=levels)
        if pd.api.types.is_datetime64_any_dtype(values):
            return replace(self, kind="date")
        coded = replace(self, codes=codes)
        return replace(
            coded, grouped=self.grouped and not _are_years(coded.ordinary(values.to_numpy()[:1000]))
        )

    def real(self, encoded: ArrayLike) -> Any:
        """Floats, datetime64s or levels (None where missing), in the shape given: a scalar for a scalar."""
        values = np.asarray(encoded, np.float64)
        real: NDArray[Any]
        if self.has_levels:
            real = np.array([*self.levels, None], object)[_positions(values, len(self.levels))]
            return real
        if self.kind == "date":
            real = np.asarray(from_days(values))
        else:
            with np.errstate(over="ignore"):
                real = (np.exp(values) if self.logged else values) * self.scale
        return real[()]

    def encoded(self, real: Any) -> Any:
        """The inverse of `real`. An unknown level is NaN; the log of zero or less is minus infinity."""
        values: Floats
        if self.has_levels:
            found = pd.Index(self.levels).get_indexer(pd.Index(np.ravel(np.asarray(real, object))))
            values = np.where(found < 0, np.nan, found).reshape(np.shape(real))
        elif self.kind == "date":
            values = np.asarray(to_days(real))
        else:
            values = np.asarray(real, np.float64) / self.scale
            if self.logged:
                with np.errstate(divide="ignore"):
                    values = np.log(np.maximum(values, 0))
        return values[()]

    def format(self, real: Any, digits: int = 4) -> str:
        """One real value, or a difference of two numbers, for a sentence: "$31,250", "400 sq ft", "12.5%"."""
        if pd.isna(real):
            return "missing"
        if self.has_levels:
            return str(real)
        if self.kind == "date":
            moment = pd.Timestamp(real)
            time = f" {moment:%H:%M:%S.%f}".rstrip("0").removesuffix(".").removesuffix(":00")
            return f"{moment:%Y-%m-%d}{time.removesuffix(' 00:00')}"
        sign = "−" if real < 0 else ""
        if self.kind == "share":
            return f"{sign}{_figure(abs(real) * 100, digits - 1, self.grouped)}%"
        unit = self.unit if self.unit in ("", "%") else f" {self.unit}"
        figure = _figure(abs(real), digits, self.grouped)
        if figure == "1" and self.unit in ("years", "months", "weeks", "days", "hours"):
            unit = unit.removesuffix("s")
        if self.prefix and figure[-2:-1] == ".":  # Money never has one decimal.
            figure = f"{abs(real):{',' if self.grouped else ''}.2f}"
        return f"{sign}{self.prefix}{figure}{unit}"

    def show(self, encoded: float) -> str:
        """One encoded value as people read it."""
        return str(self.code(encoded) or self.format(self.real(encoded)))

    def code(self, encoded: float) -> Code | None:
        """The special code that a value is, if it is one."""
        return next((code for code in self.codes if code.value == encoded), None)

    def ordinary(self, encoded: Floats) -> Floats:
        """The values, with NaN in place of the special codes."""
        return without_codes(encoded, [code.value for code in self.codes])


def _positions(codes: Floats, n_levels: int) -> NDArray[np.intp]:
    """The nearest level to each code, or one past the last where it is missing."""
    return np.nan_to_num(np.clip(np.round(codes), 0, n_levels - 1), nan=n_levels).astype(np.intp)


def _figure(size: float, digits: int, grouped: bool) -> str:
    """At least `digits` significant digits and every whole one, without trailing zeros."""
    if size == 0 or not 1e-5 <= size < 1e15:
        return f"{size:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(size)))
    text = f"{size:{',' if grouped else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def _are_years(values: Floats) -> bool:
    sample = values[~np.isnan(values)]
    return bool(sample.size and np.all((sample >= 1700) & (sample <= 2200) & (sample % 1 == 0)))


@dataclass(frozen=True)
class ColumnLabel:
    """An empty part keeps the table's own. A unit that ends in a currency sign goes before the number."""

    text: str = ""
    unit: str = ""

    def __post_init__(self) -> None:
        for part, what, most in (("text", "label", LONGEST_LABEL), ("unit", "unit", LONGEST_UNIT)):
            words = " ".join(getattr(self, part).split())
            if len(words) > most:
                raise InputError(
                    f"The {what} {words[:most] + '…'!r} is too long. Use up to {most} characters."
                )
            object.__setattr__(self, part, words)

    def __bool__(self) -> bool:
        return bool(self.text or self.unit)

    def applied(self, quantity: Quantity) -> Quantity:
        """The quantity under this label and unit. Levels and dates take no unit."""
        quantity = replace(quantity, label=self.text or quantity.label)
        if not self.unit or quantity.kind != "number":
            return quantity
        is_money = unicodedata.category(self.unit[-1]) == "Sc"
        prefix, unit = (self.unit, "") if is_money else ("", self.unit)
        return replace(quantity, prefix=prefix, unit=unit)


Labels = Mapping[str, ColumnLabel]


def labelled(quantity: Quantity, labels: Labels) -> Quantity:
    return labels[quantity.name].applied(quantity) if quantity.name in labels else quantity


@dataclass(frozen=True)
class Scale:
    """A model's raw output, in which contributions add up, in the terms that people think in."""

    quantity: Quantity
    kind: Link
    raw_range: tuple[float, float] = (-np.inf, np.inf)
    steps: Chain = ()  # an imported model's own way from the raw output to the response

    @classmethod
    def of(cls, model: Model, response: Quantity) -> Self:
        if steps := model.form_.output.steps:
            return cls(response, model.link, model.raw_range, steps)
        if model.link == "log" or response.logged:
            return cls(replace(response, logged=True), "log", model.raw_range)
        return cls(response, model.link, model.raw_range)

    def real(self, raw: ArrayLike) -> Any:
        """Raw output in real units. It is not clipped to `raw_range`, which a running total can pass."""
        if self.steps:
            return self.quantity.real(apply(self.steps, raw))
        if self.kind in ("logit", "log1p"):
            return inverse_link(self.kind, np.asarray(raw))
        return self.quantity.real(np.asarray(raw))

    def raw(self, real: ArrayLike) -> Any:
        if self.steps:
            ends = np.full(np.size(real), LARGEST)
            return bisect(lambda raw: self.real(raw) >= np.ravel(real), -ends, ends).reshape(np.shape(real))
        if self.kind == "log1p":
            return np.log1p(real)
        return logit(real) if self.kind == "logit" else self.quantity.encoded(real)

    def show(self, raw: float) -> str:
        return self.quantity.format(self.real(raw))

    def label(self, contribution: float) -> str:
        """For a bar: "−12%", "odds ×1.8", "+$31,000"."""
        if self.kind == "logit":
            return f"odds {'×' if contribution >= 0 else '÷'}{self._size(contribution)}"
        return f"{'+' if contribution >= 0 else '−'}{self._size(contribution)}"

    def phrase(self, contribution: float) -> str:
        """For a sentence: "lowers the prediction by 12%"."""
        if self.kind == "logit":
            return (
                f"{'multiplies' if contribution >= 0 else 'divides'} the odds by {self._size(contribution)}"
            )
        what = "score" if self.steps else "chance" if self.quantity.kind == "share" else "prediction"
        return f"{'raises' if contribution >= 0 else 'lowers'} the {what} by {self._size(contribution)}"

    def note(self) -> str:
        """How to read contributions on this scale, as what follows the name of a model."""
        if self.steps:
            return (
                "adds its effects up to a score, which its calibration or transform turns into the prediction"
            )
        return {
            "identity": "adds its effects up",
            "log": "works in logarithms, so its effects are percentages that compound",
            "log1p": "works in logarithms, so its effects are percentages of 1 + the prediction",
            "logit": "works in log-odds, so its effects multiply or divide the odds",
        }[self.kind]

    def _size(self, contribution: float) -> str:
        if self.kind == "logit":
            factor = np.exp(abs(contribution))
            return _NUMBER.format(factor, 3 if factor >= 1.005 else 5)
        if self.kind in ("log", "log1p"):
            return f"{_NUMBER.format(abs(np.expm1(contribution)) * 100, 2)}%"
        if self.steps:
            return _NUMBER.format(abs(contribution), 3)
        if self.quantity.kind == "share":
            return f"{_NUMBER.format(abs(contribution) * 100, 2)} points"
        return self.quantity.format(abs(contribution) * self.quantity.scale, 3)


_NUMBER = Quantity("number")
