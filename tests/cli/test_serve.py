import pytest

from upslope.cli import main


@pytest.mark.parametrize(
    ("words", "message"), [(["absent.csv"], "no file 'absent.csv'"), (["--port", "70000"], "no port 70000")]
)
def test_bad_arguments_end_with_a_message(words, message):
    with pytest.raises(SystemExit, match=message):
        main(words)
