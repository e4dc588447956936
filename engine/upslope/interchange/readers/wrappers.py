"""scikit-learn's wrappers around a model: pipelines, calibration, transformed targets and thresholds."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from upslope.interchange.black_box import inside_search
from upslope.interchange.composing import direction_of
from upslope.interchange.limits import ON_A_GRID, Unsupported
from upslope.interchange.model import Member, source_of
from upslope.interchange.readers.transformers import class_name, is_idle, undoing
from upslope.model.form import Form
from upslope.model.output import Link
from upslope.model.steps import Chain, apply, below, step

_LINKS: dict[str, Link] = {"exp": "log", "expm1": "log1p", "expit": "logit"}
_EXPIT = step("expit")


class Part(NamedTuple):
    """One fold of a model, or all of it."""

    transformers: tuple[Any, ...]  # that make its inputs, in turn
    inner: Form  # as it was read. It gives the inputs' schema, the signs and the origin.
    member: Member
    link: Link
    direction: int = 1  # -1 if the member's raw output is the inner model's, negated
    margin: float = 1.0  # its `decision_function` for a raw output of 1
    threshold: float | None = None  # the response above which it says yes, if the user has set one

    @property
    def response(self) -> Chain:
        """From the raw output to the response."""
        return self.member.steps or tuple(step(name) for name, link in _LINKS.items() if link == self.link)


Reader = Callable[[Any], Form]


def parts_of(source: Any, read: Reader) -> list[Part]:
    """The model's response is the mean of its parts'. `read` reads a model that has no wrapper."""
    source = inside_search(source)
    if unwrap := WRAPPERS.get(class_name(source)):
        check_is_fitted(source)
        return unwrap(source, read)
    inner = read(source)
    members, origin = source_of(inner).members, source_of(inner).origin
    return [
        Part((), inner, member, origin.link, 1, _margin(source), inner.output.threshold) for member in members
    ]


def _margin(source: Any) -> float:
    """Two readers scale the raw output to make it the log-odds."""
    options = source.get_params() if hasattr(source, "get_params") else {}
    return 0.5 if options.get("loss") == "exponential" else 1 / options.get("sigmoid", 1)


def _pipeline(source: Any, read: Reader) -> list[Part]:
    *first, last = (each for _, each in source.steps)
    first = [each for each in first if not is_idle(each)]
    return [part._replace(transformers=(*first, *part.transformers)) for part in parts_of(last, read)]


def _single(source: Any, read: Reader) -> Part:
    first, *others = parts_of(source, read)
    if others:
        raise Unsupported("it transforms the mean of several folds", ON_A_GRID)
    return first


def _calibrated(source: Any, read: Reader) -> list[Part]:
    """A calibrator takes the `decision_function` if there is one, and else the chance."""
    parts = []
    for fold in source.calibrated_classifiers_:
        part, (calibrator, *_) = _single(fold.estimator, read), fold.calibrators
        has_score = hasattr(fold.estimator, "decision_function")
        score = (step("multiply", part.margin),) if has_score else part.response
        if source.method == "isotonic":
            chain = (*score, step("interpolate", calibrator.X_thresholds_, calibrator.y_thresholds_))
        elif source.method == "sigmoid":
            chain = (*score, step("multiply", -calibrator.a_), step("add", -calibrator.b_), _EXPIT)
        elif source.method == "temperature" and has_score:  # It is the softmax of -score and score.
            chain = (*score, step("multiply", 2 * calibrator.beta_), _EXPIT)
        elif source.method == "temperature":
            chain = (*score, step("log-odds", 1e-12), step("multiply", calibrator.beta_), _EXPIT)
        else:
            raise Unsupported(f"it is calibrated by the method {source.method!r}", ON_A_GRID)
        parts.append(_responding(part, chain)._replace(threshold=None))
    return parts


def _transformed_target(source: Any, read: Reader) -> list[Part]:
    part = _single(source.regressor_, read)
    return [_responding(part, (*part.response, *undoing(source.transformer_)))]


def _thresholded(source: Any, read: Reader) -> list[Part]:
    """The source gives its positive label from the threshold up."""
    inner = getattr(source, "estimator_", source.estimator)
    parts, method = parts_of(inner, read), source.response_method
    by_chance = method == "predict_proba" or (method == "auto" and hasattr(inner, "predict_proba"))
    if class_name(source) == "TunedThresholdClassifierCV":  # Its label is its scorer's, and not public.
        level, label = source.best_threshold_, source._curve_scorer._get_pos_label()
    else:
        level, label = source.threshold, source.pos_label
    level = (0.5 if by_chance else 0.0) if level == "auto" else float(level)
    is_first = label is not None and label == inner.classes_[0]
    if by_chance:
        threshold = 1 - level if is_first else below(level)
    else:
        threshold = apply(parts[0].response, (-level if is_first else below(level)) / parts[0].margin)
    return [part._replace(threshold=float(threshold)) for part in parts]


def _responding(part: Part, chain: Chain) -> Part:
    """The part, with `chain` from its raw output to its response. Straight steps move into its function."""
    factor, shift = 1.0, 0.0
    while chain and chain[0].name in ("add", "multiply", "divide", "negative", "exp2"):
        if chain[0].name == "exp2":
            chain = (step("multiply", np.log(2)), step("exp"), *chain[1:])
        factor = factor if chain[0].name == "add" else float(apply(chain[:1], factor))
        shift, chain = float(apply(chain[:1], shift)), chain[1:]
    body, link = part.member.body.scaled(factor, shift), _LINKS.get(chain[0].name) if chain else "identity"
    if link and len(chain) <= 1:
        return part._replace(member=Member(body), link=link, direction=part.direction * int(np.sign(factor)))
    if not direction_of(chain):  # A square, say, rises wherever a forest of square roots can go.
        chain = (step("clip", body.reach), *chain)
    if not (direction := direction_of(chain)):
        raise Unsupported("the inverse of its target's transform can both rise and fall", ON_A_GRID)
    if direction < 0:
        body, chain = body.scaled(-1), (step("negative"), *chain)
    direction *= part.direction * int(np.sign(factor))
    return part._replace(member=Member(body, chain), link=link or part.link, direction=direction)


WRAPPERS: dict[str, Callable[[Any, Reader], list[Part]]] = {
    "Pipeline": _pipeline,
    "CalibratedClassifierCV": _calibrated,
    "TransformedTargetRegressor": _transformed_target,
    "FixedThresholdClassifier": _thresholded,
    "TunedThresholdClassifierCV": _thresholded,
}
