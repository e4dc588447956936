"""In version 1, a declared code meant "missing". The samples were saved by release 0.2.0."""

from pathlib import Path

import numpy as np
import pandas as pd

from upslope import load_model
from upslope.data.assigning import with_codes
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, to_link
from upslope.experiment.opening import table_for
from upslope.experiment.pair import fit_pair
from upslope.export.table_model import table_model
from upslope.model.signs import Sign

SAMPLES = Path(__file__).with_name("samples") / "codes"
ROWS = pd.DataFrame({"months": [-9, -7, np.nan, 1, 4]})


def opened():
    experiment = experiment_from_text((SAMPLES / "late.upslope.json").read_bytes())
    return experiment, table_for(experiment, (SAMPLES / "late.csv").read_bytes())


def test_its_codes_are_still_missing_values_in_a_file_a_link_and_a_model():
    experiment, table = opened()
    linked = from_link((SAMPLES / "late.link").read_text().strip()).open(table)
    assert linked.roles == experiment.roles and not experiment.roles.codes
    assert len(set(table_model(fit_pair(experiment, table)).predict(ROWS)[:3])) == 1
    saved = [5.264113476993884] * 3 + [3.000001823235351, 5.999999320195414]
    assert load_model(SAMPLES / "late.upslope-model").predict(ROWS).tolist() == saved


def test_they_can_become_special_codes_which_are_saved_with_their_labels_and_ranks():
    experiment, table = opened()
    coded = experiment.with_roles(with_codes(experiment.roles, {"months": {-9: "no record", -7: ""}}))
    coded = coded.edit(signs={"months": Sign("valley", 1, lowest=[-7])}, notes=())
    assert experiment_from_text(experiment_to_text(coded)) == from_link(to_link(coded)).open(table) == coded
    no_record, never_late, *_ = table_model(fit_pair(coded, table)).predict(ROWS)
    assert no_record > 7 and never_late < 2
