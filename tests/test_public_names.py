"""What `help()` says of each public function is complete, and its example is true."""

import doctest
import inspect
import re

import pytest

import upslope

NAMES = [
    "import_model",
    "save_model",
    "load_model",
    "ice",
    "verify",
    "contributions",
    "severity",
    "scorecard",
]


@pytest.mark.parametrize("name", NAMES)
def test_a_function_describes_every_parameter_and_its_example_is_true(name, tmp_path, monkeypatch):
    function = getattr(upslope, name)
    text = inspect.getdoc(function)
    assert re.findall(r"^(\w+) : ", text, re.MULTILINE) == list(inspect.signature(function).parameters)
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    )
    assert attempted and not failed
