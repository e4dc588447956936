"""The tables that benchmarks run on.

King County ships with the project. The other public tables are read from the folder that `UPSLOPE_TABLES`
names, and are skipped without it: california.csv (OpenML 537), diamonds.csv (ggplot2), and
winequality_red.csv, german_credit.csv and auto_mpg.csv (UCI).
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from upslope import load_dataset

FOLDER = Path(os.environ["UPSLOPE_TABLES"]) if "UPSLOPE_TABLES" in os.environ else None
KING_COUNTY_SIGNS = ("grade", "sqft_living", "log_sqft_lot", "bathrooms", "condition", "waterfront")
DIAMOND_ORDERS = {
    "cut": ["Fair", "Good", "Very Good", "Premium", "Ideal"],
    "color": list("JIHGFED"),
    "clarity": ["I1", "SI2", "SI1", "VS2", "VS1", "VVS2", "VVS1", "IF"],
}


class Case(NamedTuple):
    name: str
    X: pd.DataFrame
    X_test: pd.DataFrame
    y: np.ndarray
    y_test: np.ndarray
    signs: list[int]


def split(name: str, X: pd.DataFrame, y: object, signs: dict[str, int]) -> Case:
    parts = train_test_split(X, np.asarray(y), train_size=0.8, random_state=766)
    return Case(name, *parts, [signs.get(column, 0) for column in X])


def king_county() -> Case:
    data = load_dataset("king_county")
    return split("King County", data.X, data.y, dict.fromkeys(KING_COUNTY_SIGNS, 1))


def public_tables() -> Iterator[Case]:
    yield king_county()
    if FOLDER is None:
        return
    blocks = pd.read_csv(FOLDER / "california.csv")
    features = {
        "MedInc": blocks.median_income,
        "HouseAge": blocks.housing_median_age,
        "AveRooms": blocks.total_rooms / blocks.households,
        "AveBedrms": blocks.total_bedrooms / blocks.households,
        "Population": blocks.population,
        "AveOccup": blocks.population / blocks.households,
        "Latitude": blocks.latitude,
        "Longitude": blocks.longitude,
    }
    signs = {"MedInc": 1, "AveRooms": 1, "AveOccup": -1}
    yield split("California", pd.DataFrame(features), blocks.median_house_value / 100_000, signs)

    diamonds = pd.read_csv(FOLDER / "diamonds.csv")
    for name, levels in DIAMOND_ORDERS.items():
        diamonds[name] = diamonds[name].map(levels.index)
    signs = dict.fromkeys(["carat", *DIAMOND_ORDERS], 1)
    yield split("Diamonds", diamonds.drop(columns="price"), np.log(diamonds.price), signs)

    wine = pd.read_csv(FOLDER / "winequality_red.csv", sep=";")
    signs = {"alcohol": 1, "sulphates": 1, "volatile acidity": -1}
    yield split("Wine", wine.drop(columns="quality"), wine.quality, signs)


def proxy_table(seed: int, proxy_effect: float = 0.0) -> Case:
    """A signed feature that is only a noisy copy of what two free ones do together."""
    random = np.random.default_rng(seed)
    a, b, c = random.random((3, 10_000))
    place = 2 * np.sin(6 * a) * np.cos(6 * b)
    proxy = place + 0.5 * random.normal(size=len(a))
    y = place + c + proxy_effect * proxy + 0.3 * random.normal(size=len(a))
    X = pd.DataFrame({"a": a, "b": b, "c": c, "proxy": proxy})
    return split("Simulated proxy", X, y, {"c": 1, "proxy": 1})


def simulated(n_rows: int, n_features: int, loss: str = "squared_error", messy: bool = False) -> Case:
    """`n_rows` to train on: four signed effects, two free ones, an interaction, and idle columns.

    A messy table also has missing values and two categories, of 6 and 60 levels.
    """
    generator = np.random.default_rng(n_rows + n_features)
    total = n_rows + min(n_rows, 50_000)
    x = generator.normal(size=(n_features, total))
    x[1] = 0.6 * x[0] + 0.8 * x[1]
    x[2::5] = np.round(2 * x[2::5])
    effect = 0.5 * np.tanh(x[0]) + 0.3 * x[1] - 0.1 * x[2] + 0.4 * (x[3] > 0.5) * (x[4] > 0)
    effect += 0.4 * np.sin(2 * x[4]) + 0.2 * np.abs(x[5]) * np.sign(x[6])
    X = pd.DataFrame(x.T, columns=[f"x{index}" for index in range(n_features)])
    if messy:
        for n_levels in (6, 60):
            codes = (n_levels * generator.random(total) ** 2).astype(int)
            effect += generator.normal(0, 0.3, n_levels)[codes]
            X[f"levels{n_levels}"] = pd.Categorical(codes)
        for name in ("x0", "x4"):
            X[name] = X[name].mask(generator.random(total) < 0.1 + 0.1 * (effect > 0))
    y = {
        "squared_error": lambda: effect + generator.normal(0, 0.5, total),
        "log_loss": lambda: (2 * effect > generator.logistic(size=total)).astype(int),
        "poisson": lambda: generator.poisson(np.exp(effect - 1)),
        "tweedie": lambda: generator.gamma(2 * generator.poisson(np.exp(effect / 2 - 1)), np.exp(effect / 2)),
        "quantile": lambda: effect + generator.normal(0, 0.3 + 0.3 * np.abs(x[5])),
        "gamma": lambda: generator.gamma(2, np.exp(effect) / 2),
    }[loss]()
    signs = [1, 1, -1, 1] + [0] * (X.shape[1] - 4)
    return Case(f"{n_rows:,} × {X.shape[1]}", X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:], signs)
