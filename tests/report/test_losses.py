"""The Tweedie and quantile losses, from a saved experiment to its report."""

import numpy as np
import pytest

from tests.trees.reference import messy_table
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.report import report_html
from upslope.trees.boosted.losses import Quantile, Tweedie


@pytest.mark.parametrize(
    ("settings", "loss", "phrases"),
    [
        ({"power": 1.2}, Tweedie(1.2), ["Tweedie deviance", "effects multiply"]),
        ({"quantile": 0.9}, Quantile(0.9), ["Pinball loss", "the value that 90% of", "raised to zero"]),
    ],
)
def test_a_saved_loss_is_fitted_and_reported(settings, loss, phrases):
    X, y = messy_table(0, 400)
    opened, table = open_file(X.assign(target=np.maximum(y, 0)).to_csv(index=False).encode(), "messy.csv")
    experiment = opened.edit(signs={"a": 1}, boosting=opened.boosting.edit(loss=loss.name, **settings))
    pair = fit_pair(experiment_from_text(experiment_to_text(experiment)), table)
    assert pair.constrained.loss_function == pair.reference.loss_function == loss
    html = report_html(pair)
    assert [phrase for phrase in [*phrases, "80% interval"] if phrase not in html] == []
