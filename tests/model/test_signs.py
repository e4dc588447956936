import json
import pickle

import numpy as np
import pytest

from upslope.errors import InputError
from upslope.model.signs import DOWN, FREE, UP, Sign

SIGNS = [FREE, UP, DOWN, Sign("peak"), Sign("valley", 45), Sign("peak", "Gd", lowest=(-9,), highest=(-7,))]


@pytest.mark.parametrize("sign", SIGNS, ids=repr)
def test_a_sign_survives_its_plain_form_and_two_flips(sign):
    assert Sign.of(json.loads(json.dumps(sign.plain))) == sign == pickle.loads(pickle.dumps(sign))
    assert sign.flipped().flipped() == sign and (sign.flipped() != sign) == bool(sign)
    assert SIGNS.count(sign) == 1 and sign in set(SIGNS)


def test_every_spelling_gives_the_same_sign():
    assert {Sign.of(given) for given in (1, 1.0, np.int8(1), "up", " Up", "↑")} == {UP} == {1}
    assert Sign.of(("peak", np.int64(3))) == Sign.of(["peak", 3.0]) == ("peak", 3)


@pytest.mark.parametrize(
    "given",
    [
        *(2, 0.5, None, "upwards", ("up", 3), ("peak", np.nan), ("peak", 1, 2), {}, {"sign": 1, "best": [1]}),
        *({"sign": 0, "lowest": [1]}, {"sign": 1, "lowest": [1], "highest": [1]}, {"sign": 1, "lowest": "a"}),
    ],
    ids=repr,
)
def test_what_is_no_sign_is_refused(given):
    with pytest.raises(InputError):
        Sign.of(given)
