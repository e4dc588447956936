"""The choice of model, the target's form, and each model's few key settings."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import streamlit as st

from pages.controls.text import text
from pages.controls.widgets import action, bound, dropdown, switch
from pages.shell import state
from upslope.data.spread import as_typed, power_of_ten
from upslope.errors import InputError
from upslope.experiment.settings import Experiment
from upslope.explain.pair.diagnostics import never_negative, what_was_tuned
from upslope.trees.boosted.losses import LOSSES

_RULES = {"steps": "Steps", "bounds": "Bounds"}
_LEAF_ROWS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500)
_LEAF_HELP = "More rows in each leaf give smoother curves."


def model_choice() -> None:
    switch(
        "Model",
        {model: name for model, (name, _) in _PANELS.items()},
        key="model",
        value=state.experiment().model,
        change=lambda model: state.edit(model=model),
        width="stretch",
        label_visibility="collapsed",
        wrap=False,
    )


def model_settings() -> None:
    experiment = state.experiment()
    with st.container(width=320):
        if experiment.roles.positive is None and not experiment.kind.gives_score:
            _target()
        _, panel = _PANELS[experiment.model]
        panel()


def svm_settings() -> None:
    """The threshold that makes a numeric target yes/no, and C."""
    experiment = state.experiment()
    if experiment.roles.positive is None:
        _threshold()
    _slider(
        "svm",
        "C",
        "Closeness of fit (C)",
        [float(f"{factor}e{power}") for power in range(-4, 4) for factor in (1, 3)] + [1e4],
        help="A larger C fits the training rows more closely. A smaller one shrinks the weights.",
    )


def _threshold() -> None:
    experiment = state.experiment()
    target, threshold = experiment.quantity(state.table(), experiment.roles.target), experiment.svm.threshold
    cut = state.parts(state.svm_experiment()).dataset.threshold if threshold == "median" else threshold
    assert cut is not None
    label = f"Yes means {text(target.axis_title)} above"
    bound(
        partial(st.number_input, value=None),
        f"{label} (the median)" if threshold == "median" else label,
        key="svm-threshold",
        value=as_typed(cut),
        change=_set_threshold,
        format="%.12g",
        step=power_of_ten(abs(cut or 10) / 10),
        placeholder="the median",
    )


def _set_threshold(typed: float | None) -> None:
    svm = state.experiment().svm.edit(threshold="median" if typed is None else typed)
    state.parts(state.svm_experiment().edit(svm=svm))  # It is checked even while another model is chosen.
    state.edit(svm=svm)


def _target() -> None:
    experiment = state.experiment()
    switch(
        f"Predict {text(experiment.quantity(state.table(), experiment.roles.target).label)}",
        {False: "As it is", True: "Logged"},
        key="log-target",
        value=experiment.logs_target,
        change=lambda logged: state.edit(log_target=logged),
        disabled=LOSSES[experiment.loss].link != "identity",
        width="stretch",
        help="Logged, the model thinks in percentages, which suits prices. Charts stay in real units.",
    )


def _forest() -> None:
    _slider("forest", "n_estimators", "Trees", (10, 25, 50, 100, 200, 300, 500))
    _slider("forest", "max_depth", "Greatest depth", (2, 3, 4, 6, 8, 10, 12, 16, 20, 30))
    _slider("forest", "min_samples_leaf", "Fewest rows in a leaf", _LEAF_ROWS, help=_LEAF_HELP)
    shares = (0.1, 0.2, 1 / 3, 0.5, 0.75, 1.0)
    _slider("forest", "max_features", "Features tried at each split", shares, format_func="{:.0%}".format)
    switch(
        "How signs are enforced",
        _RULES,
        key="forest-monotone_rule",
        value=state.experiment().forest.monotone_rule,
        change=_change("forest", "monotone_rule"),
        width="stretch",
        help="Both guarantee the signs. Bounds is the rule of scikit-learn and XGBoost, and costs a forest "
        "much more accuracy.",
    )


def _boosting() -> None:
    experiment = state.experiment()
    if experiment.roles.positive is None:
        _loss()
    bound(
        st.toggle,
        "No interactions",
        key="no-interactions",
        value=not experiment.boosting.interactions,
        change=lambda off: _change("boosting", "interactions")(not off),
        help="Each feature then acts alone, so the model is a scorecard. Explore shows its bands and points.",
    )
    bound(
        st.toggle,
        "Tune on the training rows",
        key="tune",
        value=experiment.boosting.tune,
        change=lambda on: state.edit(boosting=state.in_effect().boosting.edit(tune=on)),
        help="A search chooses the settings below, once, for both models. Move one to take over from it.",
    )
    with suppress(InputError):  # The page says why nothing can be tuned.
        _tunable(state.in_effect())


def _tunable(experiment: Experiment) -> None:
    def slider(name: str, label: str, stops: Sequence[float], **options: Any) -> None:
        def override(value: float) -> None:
            state.edit(boosting=experiment.boosting.edit(tune=False, **{name: value}))

        _slider("boosting", name, label, stops, experiment, override, **options)

    trees = "Most trees" if experiment.boosting.cross_validate else "Trees"
    slider("n_estimators", trees, (10, 25, 50, 100, 200, 300, 500, 1000, 2000))
    slider("learning_rate", "Learning rate", (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0))
    slider("max_leaf_nodes", "Leaves in a tree", (2, 4, 8, 15, 31, 63, 127, 255))
    slider("min_samples_leaf", "Fewest rows in a leaf", _LEAF_ROWS, help=_LEAF_HELP)
    with st.expander("Against overfitting"):
        share = partial(slider, stops=(0.3, 0.5, 0.7, 0.8, 0.9, 1.0), format_func="{:.0%}".format)
        share("subsample", "Rows drawn for each tree")
        share("max_features", "Features tried at each split")
        slider("l2_regularization", "Penalty on leaves (L2)", (0.0, 1.0, 3.0, 10.0, 30.0, 100.0))
        fading = "Earlier trees shrink a little before each new one, which can then take an overshoot back."
        slider("fading", "Fading", (0.0, 0.05, 0.15, 0.3, 0.6), help=fading)
    if experiment.boosting.log_link and experiment.loss == "squared_error" and not experiment.logs_target:
        action(
            "Make effects add up",
            lambda: state.edit(boosting=experiment.boosting.edit(tune=False, log_link=False)),
            key="no-log-link",
            help="Tuning chose a log link, under which effects multiply. This takes it away.",
        )
    if not experiment.boosting.tune:  # Last, so that its arrival moves no slider from under the pointer.
        bound(
            st.toggle,
            "Stop by cross-validation",
            key="cross-validate",
            value=experiment.boosting.cross_validate,
            change=_change("boosting", "cross_validate"),
            help="Five folds of the training rows choose each model's number of trees, in about six fits.",
        )


def _smooth() -> None:
    experiment, table = state.experiment(), state.table()
    if experiment.roles.positive is None:
        _loss()
    settings = experiment.smooth
    switch(
        "Features without a rule get",
        {"auto": "The better", False: "Curves", True: "Trees"},
        key="smooth-trees",
        value="auto" if settings.choose else settings.trees,
        change=lambda to: state.edit(smooth=settings.edit(choose=to == "auto", trees=to is True)),
        width="stretch",
        help="A feature with a rule always gets one curve, the same for all rows. Trees can also learn how "
        "the others act together, as two coordinates do, but they move in steps.",
    )
    with suppress(InputError):  # The page says why nothing can be fitted.
        st.caption(what_was_tuned(state.in_effect()))
    dates = [
        name
        for name in experiment.features
        if experiment.roles[name].role == "date" or name in settings.trend
    ]
    if dates:
        bound(
            st.multiselect,
            "Trends that go on past the last date",
            dates,
            key="smooth-trend",
            value=[name for name in dates if name in settings.trend],
            change=_change("smooth", "trend"),
            format_func=lambda name: experiment.quantity(table, name).label,
            placeholder="None: curves stay level",
        )


def _loss() -> None:
    experiment = state.experiment()
    dropdown(
        "Loss",
        {
            name: f"{loss.title} ({loss.suits})"
            for name, loss in LOSSES.items()
            if name in experiment.kind.losses
        },
        key="loss",
        value=experiment.loss,
        change=lambda loss: state.edit(boosting=state.experiment().boosting.with_loss(loss)),
    )
    if experiment.loss == "tweedie":
        about = "Near 1 the target is like a count, and near 2 like an amount whose noise grows with it."
        _slider("boosting", "power", "Power", [tenths / 10 for tenths in range(11, 20)], help=about)
    elif experiment.loss == "quantile":
        shares = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
        label = "Share of rows below the prediction"
        _slider("boosting", "quantile", label, shares, format_func=lambda share: f"{100 * share:g}%")
    with suppress(InputError):  # The page says why the loss does not suit the target.
        if note := never_negative(state.in_effect(), state.parts().train):
            st.caption(note)


def _slider(
    group: str,
    name: str,
    label: str,
    stops: Sequence[float],
    shown: Experiment | None = None,
    change: Callable[[Any], None] | None = None,
    **options: Any,
) -> None:
    """A slider for one setting. A value between the usual stops, as from a link, gets a stop of its own."""
    value = getattr(getattr(shown or state.experiment(), group), name)
    options.setdefault("format_func", "{:g}".format)
    stops = sorted({value, *stops})
    change = change or _change(group, name)
    bound(st.select_slider, label, stops, key=f"{group}-{name}", value=value, change=change, **options)


def _change(group: str, name: str) -> Callable[[Any], None]:
    return lambda value: state.edit(**{group: getattr(state.experiment(), group).edit(**{name: value})})


# Each kind of model's name on its button, and its panel of settings.
_PANELS = {
    "forest": ("Forest", _forest),
    "boosting": ("Boosting", _boosting),
    "smooth": ("Smooth", _smooth),
    "svm": ("SVM", svm_settings),
}
