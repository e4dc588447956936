"""A counterexample's values, written so that whoever types them gets its predictions."""

import numpy as np

from upslope.arrays import Floats
from upslope.experiment.pair import Pair
from upslope.explain.words.phrases import apart

_DIGITS = range(6, 18)


def typeable(pair: Pair, feature: str, inputs: Floats) -> tuple[str, str]:
    """A feature's value in two encoded rows, with enough digits for both models to predict as they do."""
    quantity, place = pair.dataset.quantities[feature], pair.dataset.features.index(feature)
    if quantity.kind != "number":
        return apart(quantity, inputs[:, place])

    def predictions(rows: Floats) -> list[tuple[str, str]]:
        return [apart(pair.response, model.response(rows)) for model in pair.models.values()]

    typed = np.array(inputs, order="C")
    wanted = predictions(typed)
    for digits in _DIGITS:
        # Quantities are shown with every whole digit.
        real = [
            round(value) if abs(value) >= 10**digits else float(f"{value:.{digits}g}")
            for value in quantity.real(inputs[:, place])
        ]
        typed[:, place] = quantity.encoded(real)
        if predictions(typed) == wanted:
            break
    first, second = (
        str(quantity.code(value) or quantity.format(shown, digits))
        for value, shown in zip(inputs[:, place], real, strict=True)
    )
    return first, second
