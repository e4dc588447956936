import re
from pathlib import Path

import pytest

PAGES = sorted((Path(__file__).parents[1] / "docs" / "api").glob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_an_api_page_run_in_turn(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans = (f"c{row // 3},{row % 11 or -9},{'ABC'[row % 3]},{int(row % 7 < 2)}" for row in range(300))
    Path("loans.csv").write_text("\n".join(["customer,years_employed,grade,default", *loans]))
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert examples
    names = {}
    for example in examples:
        exec(compile(example, page.name, "exec"), names)
