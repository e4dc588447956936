"""The tables that Upslope knows by name, with their units and the signs that they open with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from upslope.arrays import Floats
from upslope.data.roles import ColumnRole, Roles
from upslope.data.split import Holdout
from upslope.data.table import Table
from upslope.data.units import Quantity
from upslope.data.values import as_dates, as_numbers, loose_name


class Formula(NamedTuple):
    """How a preset's column is worked out from columns of its source."""

    inputs: tuple[str, ...]
    operation: Callable[..., Floats] = np.positive  # For a feature, a ufunc that SQL and ONNX also have.
    years: tuple[str, ...] = ()  # the inputs that are dates, of which it takes the year

    def compute(self, *columns: "pd.Series[Any]") -> Floats:
        named = zip(self.inputs, columns, strict=True)
        return self.operation(
            *((_year if name in self.years else as_numbers)(cells) for name, cells in named)
        )


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    credit: str
    openml_id: int | None
    prepare: Callable[[pd.DataFrame], pd.DataFrame]  # the source as it arrives -> its typed columns
    target: Quantity
    features: tuple[Quantity, ...]
    signs: Mapping[str, int]
    feature: str  # the one that the main chart opens with
    row_name: str = "rows"
    model: str = "forest"  # the kind that it opens with
    log_target: bool = False
    positive: str | None = None
    ignored: tuple[Quantity, ...] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)  # for `signs`
    formulas: Mapping[str, Formula] = field(default_factory=dict)
    holdout: Holdout = field(default_factory=Holdout)
    model_file: str = ""  # in data_cache: a model of all the features, which the preset reviews

    @property
    def roles(self) -> Roles:
        features = (ColumnRole(feature.name) for feature in self.features)
        ignored = (ColumnRole(column.name, "ignored") for column in self.ignored)
        return Roles((ColumnRole(self.target.name, "target"), *features, *ignored), self.positive)

    @property
    def quantities(self) -> dict[str, Quantity]:
        return {column.name: column for column in (self.target, *self.features, *self.ignored)}

    def table(self, source: pd.DataFrame) -> Table:
        frame = self.completed(self.prepare(source), self.formulas)[list(self.quantities)]
        return Table(frame, self.title, self.credit, quantities=self.quantities, target=self.target.name)

    def completed(self, frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
        """The frame with those of these columns that it lacks, and that its own columns give by a formula."""
        spelled = {loose_name(name): name for name in frame.columns}
        derived = {}
        for name in names:
            if name in self.formulas and name not in frame.columns:
                formula = self.formulas[name]
                if spelled.keys() >= set(keys := list(map(loose_name, formula.inputs))):
                    with np.errstate(divide="ignore", invalid="ignore"):  # The result counts as missing.
                        derived[name] = formula.compute(*(frame[spelled[key]] for key in keys))
        return frame.assign(**derived)


def _king_county(sales: pd.DataFrame) -> pd.DataFrame:
    houses = pd.DataFrame({name: as_numbers(sales[name]) for name in sales.columns.drop("date")})
    return houses.assign(date=as_dates(sales["date"]))


def _year(date: "pd.Series[Any]") -> Floats:
    return as_numbers(pd.Series(as_dates(date)).dt.year)


def _simulated(_: pd.DataFrame) -> pd.DataFrame:
    from sklearn.datasets import make_classification

    X, y = make_classification(10_000, 5, n_redundant=0, random_state=42)
    # Processors differ in a product's last bit, and the table's digest must be the same on all of them.
    return pd.DataFrame(X.round(8), columns=[f"x{number}" for number in range(1, 6)]).assign(label=y)


def _rents(_: pd.DataFrame) -> pd.DataFrame:
    """A fifth of the features' cells are empty. RandomState's stream is frozen, so the digest is too."""
    random, n_rows = np.random.RandomState(0), 4000
    size, condition, district, floor = random.randint(8, size=(4, n_rows))
    demand = np.array([1.0, 0.3, 1.6, 0.6, 2.0, 0.2, 1.2, 0.8])[district]
    rent = 600 + 70 * size * demand + 12 * condition * floor + 30 * np.minimum(size, condition)
    flats = pd.DataFrame(
        {"rooms": size + 1, "condition": condition + 1, "district": district + 1, "floor": floor}
    )
    return flats.mask(random.rand(n_rows, 4) < 0.2).assign(
        rent=(rent + 160 * np.cos(district * floor) + random.normal(0, 60, n_rows)).round(-1),
        part=np.where(np.arange(n_rows) < 3000, "train", "test"),
    )


def _loans(_: pd.DataFrame) -> pd.DataFrame:
    """Age has no effect of its own, but the length of the credit history stands in for it.

    As for the rents, the stream is frozen and every cell is rounded, so the digest never changes.
    """
    random, n_rows = np.random.RandomState(1), 8000
    age = random.randint(21, 76, n_rows)
    history = ((age - 18) * random.uniform(0.4, 1, n_rows)).round()
    income = random.lognormal(10.9, 0.45, n_rows).round(-2)
    debt = (income * random.uniform(0.05, 0.8, n_rows)).round(-1)
    never_late, months = random.rand(n_rows) < 0.4, random.randint(60, size=n_rows)
    lateness = np.where(never_late, -0.8, 1.8 - months / 30)
    risk = 3.5 * debt / income - income / 100_000 - history / 20 + lateness - 1.6
    return pd.DataFrame(
        {
            "income": income,
            "debt": debt,
            "debt_to_income": (debt / income).round(3),
            "months_since_late": np.where(never_late, -7, months),
            "credit_history": history,
            "age": age,
            "default": np.where(risk + random.logistic(size=n_rows) > 0, 1, 0),
        }
    )


KING_COUNTY = Preset(
    name="king_county",
    title="King County house prices",
    credit="House sales in King County, Washington, May 2014 to May 2015. OpenML 42092, CC0.",
    openml_id=42092,
    prepare=_king_county,
    target=Quantity("price", "Price", "What the house sold for", prefix="$"),
    features=(
        Quantity("grade", "Grade", "Build quality, 1 to 13"),
        Quantity("year", "Year of sale", "2014 or 2015", grouped=False),
        Quantity("building_age", "Building age", "Age when it was sold", "years"),
        Quantity("sqft_living", "Living area", "Floor space inside the house", "sq ft"),
        Quantity("log_sqft_lot", "Lot size", "Area of the land", "sq ft", logged=True),
        Quantity("bedrooms", "Bedrooms", "Number of bedrooms"),
        Quantity("bathrooms", "Bathrooms", "A room with only a toilet counts as ½"),
        Quantity("floors", "Floors", "Number of storeys"),
        Quantity("zipcode", "ZIP code", "Postal area, read as a number", grouped=False),
        Quantity("lat", "Latitude", "Higher is further north"),
        Quantity("long", "Longitude", "Higher is further east"),
        Quantity("condition", "Condition", "State of repair, 1 to 5"),
        Quantity("waterfront", "Waterfront", "1 if on the water, else 0"),
    ),
    ignored=(Quantity("date", "Date of sale", "The day that the house sold"),),
    signs=dict.fromkeys(("grade", "sqft_living", "log_sqft_lot", "bathrooms", "condition", "waterfront"), 1),
    reasons={
        "grade": "Buyers do not pay less for a better-built house.",
        "sqft_living": "More space to live in does not make the same house worth less.",
        "log_sqft_lot": "Extra land can be used or left alone, so it takes no value away.",
        "bathrooms": "An owner who adds a bathroom should not see the valuation fall.",
        "condition": "Repairs do not lower what a house is worth.",
        "waterfront": "A place on the water is scarce, and buyers pay for it.",
    },
    feature="log_sqft_lot",
    model="boosting",
    row_name="houses",
    log_target=True,
    formulas={
        "year": Formula(("date",), years=("date",)),
        "building_age": Formula(("date", "yr_built"), np.subtract, years=("date",)),
        "log_sqft_lot": Formula(("sqft_lot",), np.log),
    },
)

CALIFORNIA = Preset(
    name="california",
    title="California housing",
    credit="Block groups of the 1990 US census. Pace and Barry (1997), StatLib; OpenML 537.",
    openml_id=537,
    prepare=lambda blocks: blocks.astype(np.float64),
    target=Quantity("MedHouseVal", "House value", "The district's median", prefix="$", scale=100_000),
    features=(
        Quantity("MedInc", "Income", "Median household income", prefix="$", scale=10_000),
        Quantity("HouseAge", "House age", "Median for the district", "years"),
        Quantity("AveRooms", "Rooms", "Rooms per household"),
        Quantity("AveBedrms", "Bedrooms", "Bedrooms per household"),
        Quantity("Population", "Population", "People living in the district"),
        Quantity("AveOccup", "Household size", "People per household"),
        Quantity("Latitude", "Latitude", "Higher is further north"),
        Quantity("Longitude", "Longitude", "Higher is further east"),
    ),
    signs={"MedInc": 1, "AveRooms": 1, "AveOccup": -1},
    reasons={
        "MedInc": "Households with more income can pay more for their homes.",
        "AveRooms": "Larger homes are not worth less than smaller ones in the same place.",
        "AveOccup": "Crowding does not make a district's homes more sought after.",
    },
    feature="MedInc",
    row_name="districts",
    formulas={
        "MedHouseVal": Formula(("median_house_value",), lambda value: value / 100_000),
        "MedInc": Formula(("median_income",)),
        "HouseAge": Formula(("housing_median_age",)),
        "AveRooms": Formula(("total_rooms", "households"), np.divide),
        "AveBedrms": Formula(("total_bedrooms", "households"), np.divide),
        "Population": Formula(("population",)),
        "AveOccup": Formula(("population", "households"), np.divide),
        "Latitude": Formula(("latitude",)),
        "Longitude": Formula(("longitude",)),
    },
)

SIMULATED = Preset(
    name="simulated",
    title="Simulated yes/no example",
    credit="scikit-learn's make_classification, as in ReHLine's Monotonic SVM example.",
    openml_id=None,
    prepare=_simulated,
    target=Quantity("label", description="The simulated class, 0 or 1"),
    features=tuple(Quantity(f"x{number}", description="A simulated measurement") for number in range(1, 6)),
    signs={"x2": 1},
    reasons={"x2": "The simulation makes class 1 more likely where x2 is high."},
    feature="x2",
    positive="1",
)

RENTS = Preset(
    name="rents",
    title="Rents: review a LightGBM model",
    credit="Simulated flats. LightGBM was trained on them with both signs, by its “advanced” method.",
    openml_id=None,
    prepare=_rents,
    target=Quantity("rent", "Rent", "For a month", prefix="$"),
    features=(
        Quantity("rooms", "Size", "Number of rooms, 1 to 8"),
        Quantity("condition", "Condition", "State of repair, 1 to 8"),
        Quantity("district", "District", "One of eight, read as a number"),
        Quantity("floor", "Floor", "0 is the ground floor"),
    ),
    ignored=(Quantity("part", "Part", "Whether LightGBM was trained on the flat"),),
    signs={"rooms": 1, "condition": 1},
    reasons={
        "rooms": "Another room does not make the same flat worth less.",
        "condition": "Repairs do not lower the rent.",
    },
    feature="rooms",
    row_name="flats",
    holdout=Holdout(by="mark", column="part", mark="test"),
    model_file="rents_lightgbm.txt",
)

# For exercises: its special code is not declared, its ratio has no sign, and age is not marked as protected.
LOANS = Preset(
    name="loans",
    title="Loans (simulated)",
    credit="Simulated loans, for teaching. No row is a real borrower.",
    openml_id=None,
    prepare=_loans,
    target=Quantity("default", "Default", "1 if the loan was not repaid, else 0"),
    features=(
        Quantity("income", "Income", "For a year", prefix="$"),
        Quantity("debt", "Debt", "All that the borrower owes", prefix="$"),
        Quantity("debt_to_income", "Debt burden", "How heavily the debt weighs"),
        Quantity("months_since_late", "Months since late", "Since the last late payment"),
        Quantity("credit_history", "Credit history", "Time since the first account", "years"),
        Quantity("age", "Age", "The borrower's", "years"),
    ),
    signs={"income": -1, "debt": 1, "months_since_late": -1},
    reasons={
        "income": "Earning more does not make the same debt harder to repay.",
        "debt": "Owing more on the same income does not make a loan safer.",
        "months_since_late": "A late payment counts for less as time passes.",
    },
    feature="income",
    row_name="loans",
    positive="1",
)

PRESETS = {preset.name: preset for preset in (KING_COUNTY, CALIFORNIA, SIMULATED, RENTS, LOANS)}


def preset_named(name: str) -> Preset | None:
    return PRESETS.get("_".join(name.lower().replace("-", " ").split()))
