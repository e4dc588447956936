"""The manual against the code: its examples, their stated results, its links, and the names that it cites."""

import ast
import io
import pkgutil
import re
import tokenize
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}


def run_example(example, names):
    """Run it, and check each comment that states a result. Returns how many did.

    A comment states a result if it begins with a Python expression, which a colon and words may follow. The
    result is that of the expression beside it, or a line that it prints. In a string, "..." is any text.
    """
    tokens = tokenize.generate_tokens(io.StringIO(example).readline)
    stated = {
        token.start[0]: result
        for token in tokens
        if token.type == tokenize.COMMENT and token.start[1] and (result := _result_in(token.string))
    }
    for statement in ast.parse(example).body:
        with redirect_stdout(io.StringIO()) as printed:
            if isinstance(statement, ast.Expr):
                value = eval(ast.unparse(statement), names)
            else:
                value = exec(ast.unparse(statement), names)
        for line in stated.keys() & range(statement.lineno, statement.end_lineno + 1):
            lines = printed.getvalue().splitlines()
            if stated[line] not in lines:
                expected = eval(stated[line], names)
                assert any(_equal(each, expected) for each in lines or [value]), (
                    stated[line],
                    lines or value,
                )
    return len(stated)


def _result_in(comment):
    words = comment.removeprefix("#").strip()
    for end in (len(words), *(colon.start() for colon in re.finditer(": ", words))):
        try:
            ast.parse(words[:end], mode="eval")
        except SyntaxError:
            continue
        return words[:end]
    return None


def _equal(value, expected):
    if isinstance(expected, str):
        return isinstance(value, str) and re.fullmatch(
            ".*".join(map(re.escape, expected.split("..."))), value
        )
    if np.asarray(expected).dtype.kind == "f":
        return np.shape(value) == np.shape(expected) and np.allclose(value, expected)
    return np.array_equal(value, expected)


def test_a_true_result_is_counted_and_prose_is_not():
    example = 'print("yes")  # yes\n2 * [1]  # [1, 1]: twice\n"a b c"  # "a ... c"\n1  # any number will do\n'
    assert run_example(example, {}) == 3


@pytest.mark.parametrize(
    "example", ["1 + 1  # 3", 'print("no")  # "yes"', '{"a": 1}  # {"a": 2}', "x = 1  # 1"]
)
def test_a_false_result_fails(example):
    with pytest.raises(AssertionError):
        run_example(example, {})


@pytest.mark.parametrize("page", [page for page, text in PAGES.items() if "```python" in text])
def test_the_examples_of_a_page_give_their_stated_results(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(f"c{row // 3}", row % 11 or -9, "ABC"[row % 3], int(row % 7 < 2)) for row in range(300)]
    loans = pd.DataFrame(rows, columns=["customer", "years_employed", "grade", "default"])
    loans.to_csv("loans.csv", index=False)
    loans.to_excel("loans.xlsx", sheet_name="2024", index=False)
    names = {}
    for example in re.findall(r"^```python\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL):
        run_example(example, names)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES)
def test_the_modules_and_source_files_that_a_page_names_exist(page):
    for name in re.findall(r"`(upslope(?:\.\w+)+)[`(]", PAGES[page]):
        pkgutil.resolve_name(name)
    for path in re.findall(r"[` ]((?:\w+/)+\w+\.(?:py|css|js))\b", PAGES[page]):
        assert (ROOT / path).exists() or (ROOT / "engine/upslope" / path).exists(), path
