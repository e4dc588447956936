"""The exercises of the manual's page on teaching, done on the real pages."""

import re
from pathlib import Path

import pytest

from tests.pages.tab import Tab

MANUAL = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
ANSWERS = [" ".join(each.split()) for each in re.split(r"\n\d\. ", MANUAL.partition("## Answers")[2])[1:]]
COST, HOLDS = "What does it cost?", "Does the rule hold?"


def audit(tab, question):
    return tab.go("audit").use("tabs-audit", question).text()


def figures(pattern, text):
    return [float(each) for each in re.search(pattern, text).groups()]


def check(number, *screens, measured=()):
    """The answer's quotations are on these screens, and its figures are the `measured` ones."""
    answer = ANSWERS[number - 1]
    quotations = re.findall("“(.*?)”", answer)
    assert quotations and [each for each in quotations if each not in " ".join(screens)] == []
    stated = [float(each) for each in re.findall(r"about (0\.\d+)", answer)]
    assert stated == pytest.approx(list(measured), abs=0.02)


def test_the_plan_takes_fifty_minutes_and_names_the_lessons_as_the_page_does():
    assert sum(map(int, re.findall(r"^\| (\d+) \|", MANUAL, re.MULTILINE))) == 50
    planned = re.findall(r"\| Lesson (\d), (.*?) \|", MANUAL)
    tab = Tab().go("learn")
    assert planned and {f"**{number}**&ensp;{name}" for number, name in planned} <= {
        *tab.find("lesson").options
    }


def test_the_exercises_have_the_stated_answers():
    assert len(ANSWERS) == 7
    auc, impact = r"AUC is ([\d.]+) with the signs and ([\d.]+)", r"an impact ratio of ([\d.]+)"
    tab = Tab().use("Dataset", "Loans (simulated)")
    cost = audit(tab, COST)
    check(1, cost, measured=figures(auc, cost)[::-1])

    data = tab.go("data").text()
    assert "No row is a real borrower" in data
    check(2, data, audit(tab.use("Declare it"), COST))

    check(3, audit(tab, HOLDS))
    unranked = tab.use("Sign debt burden ↑").text()
    assert "tied to other inputs" not in unranked and "for every input" not in unranked
    tab.use("More").use("Rule for", "Months since late").use("Rank of code −7", ["best"]).use("More", False)
    check(4, unranked, tab.text())

    tab.go("data").use("column-6").use("protected-6").use("Bands start at", "30, 62")
    groups = audit(tab, "Protected groups")
    assert re.search(r"constrained model approves \S+ where age is under 30", groups)
    check(5, groups, measured=figures(impact, groups))

    kept = [name for name in tab.use("features-menu").value("features") if name != "Credit history"]
    groups = tab.use("features", kept).use("features-menu", False).text()
    check(6, groups, measured=[*figures(impact, groups), figures(auc, audit(tab, COST))[0]])

    boosted = audit(tab, "What is one more worth?")
    assert figures(r"constrained model is ([\d.]+) points, in months since late", boosted)[0] > 3
    check(7, boosted, tab.use("model", ["Smooth"]).text())
