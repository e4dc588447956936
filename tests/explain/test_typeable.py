import numpy as np
import pandas as pd
import pytest

from upslope.experiment.opening import open_file
from upslope.experiment.pair import fit_pair
from upslope.explain import rules


@pytest.mark.parametrize("decimals", [3, 8])
def test_typing_a_counterexamples_values_gives_its_predictions(decimals):
    rng = np.random.default_rng(0)
    longitude = (-122.2 + rng.integers(200, size=500) / 10**decimals).round(decimals)
    frame = pd.DataFrame({"long": longitude, "z": rng.normal(size=500), "target": rng.normal(size=500)})
    first, table = open_file(frame.to_csv(index=False).encode(), "places.csv")
    pair = fit_pair(first.edit(model="forest", signs={"long": 1}, forest={"n_estimators": 5}), table)
    (rule,) = rules.check_rules(pair)
    assert rule.reference.worst
    for example in rule.reference.worst:
        inputs, responses = example.from_start
        typed = np.array(inputs, order="C")
        typed[:, 0] = [
            float(value.replace("−", "-")) for value in rules.move_of(pair, "long", example).values
        ]
        assert pair.reference.response(typed).tolist() == responses.tolist()
        np.testing.assert_array_equal(rules.typed_inputs(pair, "long", example), typed)
