"""Writes `rents_lightgbm.txt`, the model that the preset "rents" reviews. It needs LightGBM."""

from pathlib import Path

import lightgbm

from upslope.data.loading import load_table
from upslope.data.presets import RENTS

SETTINGS = {
    "objective": "regression",
    "monotone_constraints": [RENTS.signs.get(feature.name, 0) for feature in RENTS.features],
    "monotone_constraints_method": "advanced",
    "learning_rate": 0.15,
    "deterministic": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}


def fitted() -> lightgbm.Booster:
    flats = load_table(RENTS.name).frame.query("part == 'train'")
    rows = lightgbm.Dataset(flats[[feature.name for feature in RENTS.features]], flats[RENTS.target.name])
    return lightgbm.train(SETTINGS, rows, num_boost_round=60)


if __name__ == "__main__":
    fitted().save_model(Path(__file__).with_name(RENTS.model_file))
