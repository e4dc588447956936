"""SVM: a linear model whose weights take signs, an order, or both."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from pages.controls.scores import keep_svm_trial, scores
from pages.controls.text import text
from pages.controls.widgets import action, bound, chart, either, feature_picker, menu, switch, tabs
from pages.shell import state
from pages.shell.sidebar_model import svm_settings
from pages.shell.work import cached, labelled
from upslope.charts.svm import MOST_BARS, MOST_PATHS, paths_figure, scores_figure, weights_figure
from upslope.experiment.labels import CONSTRAINED, ModelLabel
from upslope.experiment.pair import Pair
from upslope.experiment.settings import Experiment
from upslope.explain.effects.svm_weights import Weight, prominent
from upslope.explain.pair import svm
from upslope.explain.pair.comparison import held_out_responses
from upslope.explain.pair.svm import OrderKind, cautions, order_kind, order_of_kind, rankable

_KINDS = {"none": "None", "increasing": "Increasing", "decreasing": "Decreasing", "custom": "Custom"}


def page() -> None:
    with st.container(key="headline", gap=None):
        st.title("One weight for each feature, under your rules", anchor=False)
        st.markdown(
            "A **sign** fixes a weight's direction, so the score can only move that way; an **order** "
            "only ranks the weights, and says nothing about direction."
        )

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        _order_controls()
        svm_settings()

    pair = state.pair(state.svm_experiment())

    with st.container(key="stage", horizontal=True, gap="medium"):
        with st.container(key="plot", gap="xsmall"):
            _weights(pair)
        with st.container(key="aside", width=290, gap="xsmall"):
            keep_svm_trial(pair, scores(pair)[0])
            _question(pair)
            for caution in cautions(pair, held_out_responses(pair, cached)):
                st.warning(text(caution), icon=":material/info:")
            _explore_button()

    views = {
        "scores": ("Scores by class", _scores_by_class),
        "paths": ("Weights over C", _paths),
        "solver": ("Solver", _solver),
    }
    tabs(views, pair)


def _order_controls() -> None:
    experiment = state.svm_experiment()
    too_few = len(rankable(experiment)) < 2
    with st.container(horizontal=True, vertical_alignment="bottom", width="content", gap="xsmall"):
        switch(
            "Order of the weights",
            _KINDS,
            key="svm-order-kind",
            value=order_kind(experiment),
            change=_choose,
            disabled=too_few,
            help="Increasing and Decreasing run down the features as the sidebar lists them. Custom starts "
            "from the unconstrained model's own ranking. Unordered categories cannot be ranked.",
        )
        arrange = partial(_arrange, experiment)
        menu("Arrange", arrange, key="arrange", icon=":material/swap_vert:", disabled=too_few)


def _arrange(experiment: Experiment) -> None:
    features = rankable(experiment)
    quantities = {name: experiment.quantity(state.table(), name) for name in features}
    ranked = [name for name in reversed(experiment.svm.order) if name in quantities]
    bound(
        st.multiselect,
        "Features in the order, largest weight first",
        features,
        key="svm-order",
        value=ranked,
        change=_rank,
        format_func=lambda name: quantities[name].label,
        placeholder="Choose two or more",
        width=420,
    )
    if len(ranked) < 2:
        return
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        options = [name for name in features if name in ranked]
        place = ranked.index(
            feature_picker("Move", {name: quantities[name] for name in options}, key="svm-move")
        )
        for label, other in (("Up", place - 1), ("Down", place + 1)):
            action(
                label,
                partial(_swap, ranked, place, other),
                key=f"svm-move-{label.lower()}",
                icon=f":material/arrow_{label.lower()}ward:",
                disabled=not 0 <= other < len(ranked),
            )


def _choose(kind: OrderKind) -> None:
    _rank(order_of_kind(state.pair(state.svm_experiment()), kind)[::-1])


def _swap(ranked: list[str], first: int, second: int) -> None:
    swapped = list(ranked)
    swapped[first], swapped[second] = ranked[second], ranked[first]
    _rank(swapped)


def _rank(largest_first: Sequence[str]) -> None:
    state.edit(svm=state.experiment().svm.edit(order=largest_first[::-1]))


def _weights(pair: Pair) -> None:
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


def _question(pair: Pair) -> None:
    assert pair.dataset.classes is not None
    target = pair.dataset.quantity(pair.experiment.roles.target).label
    st.caption(f"A score above 0 predicts **{text(f'{target}: {pair.dataset.classes[1]}')}**.")


def _explore_button() -> None:
    def explore() -> None:
        state.edit(model="svm")
        state.go_to("explore")

    about = "Makes the SVM the model on every page, and opens its curves."
    action("Use the SVM on Explore", explore, key="svm-explore", icon=":material/show_chart:", help=about)


def _scores_by_class(pair: Pair) -> None:
    test = pair.test
    assert test.classes is not None
    about = (
        "Held-out rows. The less the two classes overlap, the better. Right of the line, a model says yes."
    )
    figure = scores_figure(svm.score_histograms(pair, cached), test.classes)
    st.caption(about)
    chart(figure, key="svm-scores", alt=f"Histograms of both models' scores by class. {about}")


def _paths(pair: Pair) -> None:
    found = svm.both_weights(pair)
    about = "A small C shrinks the standardised weights towards 0. The dashed line is your C. "
    shown = prominent(found, MOST_PATHS)[CONSTRAINED]
    figure = paths_figure(*svm.both_paths(pair, labelled("Training at each C")), shown, pair.experiment.svm.C)
    st.caption(about + _left_out(found, MOST_PATHS))
    chart(figure, key="svm-paths", alt=f"Each weight of both models against C. {about}")


def _solver(pair: Pair) -> None:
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
    if count <= most:
        return ""
    return f"Of {count:,} weights, the {most} shown are the constrained and the largest. "


page()
