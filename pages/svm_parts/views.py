"""The parts of the SVM page."""

import pandas as pd
import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, chart, either
from pages.shell import state
from pages.shell.work import cached, labelled
from upslope.charts.svm import MOST_BARS, MOST_PATHS, paths_figure, scores_figure, weights_figure
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.pair import Pair
from upslope.explain.effects.svm_weights import Weight, prominent
from upslope.explain.pair import svm


def weights(pair: Pair) -> None:
    verdict = svm.verdict(pair)
    st.markdown(f"**{text(verdict)}**")
    found = svm.both_weights(pair)
    with st.container(horizontal=True, gap="small"):
        real = either("Units", "Standardised", "Per real unit", key="svm-units")
        log = either("Axis", "Linear", "Symmetric log", key="svm-axis")
    figure = weights_figure(prominent(found, MOST_BARS), real, log)
    chart(figure, key="svm-weights", alt=f"Both models' weights as bars. {verdict}")
    if pair.experiment.active_order:
        st.caption(f"The order of the standardised weights: {text(svm.order_in_words(pair))}")
    st.caption(
        "A bar to the right raises the score. A constraint binds when the data push against it. "
        + _left_out(found, MOST_BARS)
        + text(svm.preparation(pair))
    )


def question(pair: Pair) -> None:
    assert pair.dataset.classes is not None
    target = pair.dataset.quantity(pair.experiment.roles.target).label
    st.caption(f"A score above 0 predicts **{text(f'{target}: {pair.dataset.classes[1]}')}**.")


def explore_button() -> None:
    def explore() -> None:
        state.edit(model="svm")
        state.go_to("explore")

    about = "Makes the SVM the model on every page, and opens its curves."
    action("Use the SVM on Explore", explore, key="svm-explore", icon=":material/show_chart:", help=about)


def scores(pair: Pair) -> None:
    test = pair.test
    assert test.classes is not None
    about = (
        "Held-out rows. The less the two classes overlap, the better. Right of the line, a model says yes."
    )
    figure = scores_figure(svm.score_histograms(pair, cached), test.classes)
    st.caption(about)
    chart(figure, key="svm-scores", alt=f"Histograms of both models' scores by class. {about}")


def paths(pair: Pair) -> None:
    found = svm.both_weights(pair)
    about = "A small C shrinks the standardised weights towards 0. The dashed line is your C. "
    shown = prominent(found, MOST_PATHS)[CONSTRAINED]
    figure = paths_figure(*svm.both_paths(pair, labelled("Training at each C")), shown, pair.experiment.svm.C)
    st.caption(about + _left_out(found, MOST_PATHS))
    chart(figure, key="svm-paths", alt=f"Each weight of both models against C. {about}")


def solver(pair: Pair) -> None:
    accuracies = svm.accuracies_on_all_rows(pair, labelled("Training on all rows"))
    st.caption(
        "The objective is what training makes as small as it can, so constraints can only raise it. The "
        "duality gap proves how near it is to the least possible."
    )
    facts = {
        label.name: {
            "Objective": f"{model.objective_:,.7g}",
            "Duality gap, as a share of the objective": f"{model.duality_gap_ / model.objective_:.0e}",
            "Converged": "Yes" if model.converged_ else "No",
            f"Accuracy if trained and scored on all {len(pair.dataset):,} rows": f"{accuracies[label]:.3f}",
        }
        for label, model in svm.svms(pair).items()
    }
    st.table(pd.DataFrame(facts), border="horizontal", width="content")


def _left_out(found: dict[ModelLabel, list[Weight]], most: int) -> str:
    count = len(found[CONSTRAINED])
    return f"Of {count:,} weights, the {most} shown are the constrained and the largest. " * (count > most)
