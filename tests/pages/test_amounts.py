"""A prediction of an amount decides nothing until the user sets a cut-off."""

import re

from tests.pages.tab import Tab
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_named
from upslope.experiment.pair import fit_pair
from upslope.report import report_html

DECISIONS = re.compile(r"\b((?<!as )good|bad|flip\w*|decisions?|hurts?|helps?)\b", re.IGNORECASE)


def words_on(tab):
    shown = [
        tab.text(),
        *(each.label for each in tab.app.metric),
        *(each.proto.body for each in tab.app.get("html")),
    ]
    shown += [str(option) for control in tab.controls for option in (control.label, *control.options)]
    return " ".join(
        re.sub("<[^>]*>", " ", each) for each in shown if not each.startswith(("<style", "<script"))
    )


def test_no_page_or_report_speaks_of_decisions_before_there_is_a_cutoff():
    experiment, table = open_named("rents")
    experiment = experiment.edit(boosting={"n_estimators": 10})
    tab = Tab(e=to_link(experiment))

    def mentions():
        pages = [
            words_on(tab.go("explore").use("scores-menu")),
            words_on(tab.go("audit")),
            words_on(tab.go("what_if")),
        ]
        report = re.sub(
            r"(?s)<(script|style|pre).*?</\1>|<[^>]*>", " ", report_html(fit_pair(tab.experiment, table))
        )
        return [DECISIONS.findall(words) for words in (*pages, report)]

    assert mentions() == [[], [], [], []]
    tab.use("cutoff", 1000)
    assert all(mentions())
