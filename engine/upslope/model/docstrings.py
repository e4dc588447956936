"""The text that several estimators' docstrings share, so that it is written once."""

import inspect
from collections.abc import Callable
from string import Template
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_SHARED = {
    "tree_input": """
        X is an array or a DataFrame. Numbers, booleans, dates, durations and ordered categories can take a
        sign. Text and unordered categories are split by sets of levels, and cannot. A missing value has a
        learned effect outside its own feature's sign, and a level that training did not see counts as
        missing. At prediction, a DataFrame's columns are matched by name. Bad input raises `InputError`.
        """,
    "monotonic_cst": """
        monotonic_cst : dict or sequence, default=None
            Signs, by column name or one for each column. With 1 or "up" the prediction never falls as the
            feature rises, with -1 or "down" it never rises, and 0 or "free" sets no rule. "peak" and "valley"
            turn once, at a learned value, or at a given one as in ``("peak", 45)``.
            ``{"sign": -1, "lowest": [-7], "highest": [-9]}`` also says which special codes give the lowest
            and the highest prediction.
        """,
    "codes": """
        codes : sequence or dict, default=None
            Special codes, such as -9 for "no record", each of which gets an effect of its own. Give a list
            for all numeric columns, or a dict of lists by column.
        """,
    "n_jobs": """
        n_jobs : int, default=None
            The number of threads, which never changes the model. None and -1 mean every core.
        """,
    "classes_": """
        classes_ : ndarray of shape (2,)
            The two labels, sorted or in an ordered Categorical's order. Signs refer to ``classes_[1]``.
        """,
    "ordered_classes": """
        classes_ : ndarray of shape (n_classes,)
            Two labels, sorted, and signs refer to ``classes_[1]``. An ordered Categorical keeps its order.
        cuts_ : ndarray of shape (n_classes - 1,)
            Only with more than two classes. The log-odds of ``classes_[k]`` or higher are `decision_function`
            less ``cuts_[k - 1]``. One is 0: that of the class which curves show. See `at_least`.
        """,
    "tree_attributes": """
        signs_ : dict
            The signs by feature name, with their learned turns.
        turns_ : dict
            The learned turn of each peak or valley that was given none.
        feature_importances_ : ndarray of shape (n_features,)
            Each feature's total effect on the variance of the trees' sum, scaled to add up to 1.
        link : {"identity", "log", "logit"}
            What the trees add up to: the prediction, its logarithm or its log-odds.
        """,
    "input_attributes": """
        background_ : ndarray of shape (n_rows, n_features)
            The encoded rows that contributions are measured against. See `set_background`.
        n_features_in_ : int
            The number of columns seen in `fit`.
        feature_names_in_ : ndarray of shape (n_features,)
            Their names, if they had any.
        """,
}


def documented(**own: str) -> Callable[[Class], Class]:
    """Replace each `$name` in a class's docstring by its `own` text, or by the shared one."""
    shared = {name: inspect.cleandoc(text) for name, text in _SHARED.items()}
    texts = {name: Template(inspect.cleandoc(text)).substitute(shared) for name, text in own.items()}

    def fill(cls: Class) -> Class:
        cls.__doc__ = Template(inspect.cleandoc(cls.__doc__ or "")).substitute(shared | texts)
        return cls

    return fill
