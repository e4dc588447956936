"""The experiment: every choice behind a pair of models, as one immutable and validated value."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    model_validator,
)

from upslope.data.limits import MAX_COLUMNS
from upslope.data.roles import Roles
from upslope.data.split import Holdout
from upslope.data.table import Table
from upslope.data.units import LONGEST_LABEL, ColumnLabel, Quantity, labelled
from upslope.errors import InputError, listed, suggestion
from upslope.experiment.cautions import Caution
from upslope.experiment.kinds import KINDS, Kind, ModelName
from upslope.experiment.labels import ModelLabel
from upslope.experiment.setting_groups import (
    LOGARITHMS,
    BoostingSettings,
    Choices,
    Decision,
    ForestSettings,
    Settings,
    SmoothSettings,
    Source,
    SvmSettings,
    Usage,
)
from upslope.model.signs import FREE, Sign, SignLike, without_bends
from upslope.trees.boosted.losses import LOSSES, NumericLossName

Rank = Literal["best", "worst"]

LONGEST_REASON, LONGEST_TITLE, MOST_BANDS = 500, 150, 20


_Sentences = Annotated[
    Mapping[str, Annotated[str, Field(max_length=LONGEST_REASON)]], AfterValidator(Choices.of)
]
_Bands = Annotated[
    tuple[float, ...], Field(max_length=MOST_BANDS), AfterValidator(lambda edges: tuple(sorted(set(edges))))
]
_StoredSign = Annotated[InstanceOf[Sign], PlainSerializer(lambda sign: sign.plain)]


def _signs(given: object) -> object:
    if not isinstance(given, Mapping):
        return given
    return {name: Sign.of(sign, name) for name, sign in given.items()}


_Signs = Annotated[Mapping[str, _StoredSign], BeforeValidator(_signs), AfterValidator(Choices.of)]


class Reference(Settings):
    """The user's own model, which takes the unconstrained twin's place. It is named by its file's digest."""

    name: str = Field(min_length=1, max_length=255)
    digest: str | None = Field(pattern="^[0-9a-f]{64}$")  # None for a fitted object in Python
    label: str = Field(min_length=1, max_length=LONGEST_LABEL)
    columns: tuple[str, ...] = Field(max_length=MAX_COLUMNS)  # the table's, for each of the model's
    target: str
    positive: str | None = None  # the class whose chance it gives
    usage: Usage = Usage()

    def check(self, experiment: "Experiment") -> None:
        """Raise unless the experiment's own model takes the same columns and predicts the same thing."""
        subject, roles = ModelLabel.own(self.label).subject, experiment.roles
        remedy = "To change that, go to “Your model” on the Data page."
        if roles.outcome != (self.target, self.positive):
            what = (
                self.target if self.positive is None else f"the chance that {self.target} is {self.positive}"
            )
            raise InputError(f"{subject} predicts {what}, and its challenger must too. {remedy}")
        if experiment.kind.gives_score:
            raise InputError(
                f"{subject} cannot be set beside an SVM, whose score has no units. To use the SVM, remove "
                "your model on the Data page."
            )
        if experiment.logs_target != self.usage.logs_target:
            what = LOGARITHMS[self.usage.logs_target].format(self.target)
            raise InputError(f"{subject} predicts {what}, and its challenger must too. {remedy}")
        if absent := sorted(set(self.columns).difference(experiment.features)):
            raise InputError(f"{subject} takes {listed(absent)}. Keep that in use, or remove your model.")


class Pin(Settings):
    """Another experiment's choices, whose model takes the unconstrained twin's place. See `pin.py`."""

    roles: Roles
    features: tuple[str, ...] = Field(max_length=MAX_COLUMNS)
    log_target: bool
    signs: _Signs
    model: ModelName
    forest: ForestSettings
    boosting: BoostingSettings
    smooth: SmoothSettings
    svm: SvmSettings


class Experiment(Settings):
    """The cache keys, the link, the saved file and the report all derive from this.

    A feature that is `left_out` keeps its sign and reason for when it comes back. `labels`, the report's
    `title` and `row_name` (a plural, such as "homes") change only words, and never a fit.
    """

    source: Source
    roles: Roles
    holdout: Holdout = Holdout()
    test_file: Source | None = None  # in effect if rows are held out by file
    reference: Reference | None = None
    predictions: str | None = None  # a column of them, which is reviewed in place of a model
    pinned: Pin | None = None
    log_target: bool = False
    left_out: Annotated[tuple[str, ...], AfterValidator(lambda names: tuple(sorted(set(names))))] = ()
    # The columns that our models never learn from and that are always reported, each with its bands.
    protected: Annotated[
        Mapping[str, _Bands], AfterValidator(lambda marks: Choices(sorted(marks.items())))
    ] = {}
    signs: _Signs = Field(default={})
    reasons: _Sentences = Field(default={})
    reason_wording: _Sentences = Field(default={})  # for reason codes: how to say that a feature hurts a row
    model: ModelName = "forest"
    forest: ForestSettings = ForestSettings()
    boosting: BoostingSettings = BoostingSettings()
    smooth: SmoothSettings = SmoothSettings()
    svm: SvmSettings = SvmSettings()
    decision: Decision = Decision()
    labels: Annotated[Mapping[str, ColumnLabel], AfterValidator(Choices.of)] = {}
    title: str = Field(default="", max_length=LONGEST_TITLE)
    row_name: str = Field(default="", max_length=LONGEST_LABEL)
    notes: tuple[str, ...] = Field(default=(), exclude=True)  # for whoever opens it; never saved
    # What was assumed or not applied in making it. They are saved, since they qualify its verdicts.
    cautions: tuple[Caution, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.roles.columns) > MAX_COLUMNS:
            raise InputError(f"The experiment has more than {MAX_COLUMNS} columns, which is the limit.")
        known, signable = set(self.roles.features), set(self.roles.signable)
        for name in (*self.left_out, *self.signs, *self.reasons, *self.reason_wording, *self.svm.order):
            if name not in known:
                raise InputError(f"There is no feature {name!r}. {suggestion(name, self.roles.features)}")
        if unordered := [name for name in (*self.signs, *self.svm.order) if name not in signable]:
            raise InputError(
                f"{listed(unordered, 1)} is an unordered category, so it has no direction. "
                "Order its levels first: on the Data page, in a policy, or as an ordered pandas category."
            )
        for name, sign in self.signs.items():
            if sign.turn is not None or sign.ranked:
                self.roles[name].column.check(sign)
        if len(set(self.svm.order)) < len(self.svm.order):
            raise InputError("The SVM's order names a feature twice. Name each once.")
        for name in self.protected:
            self.roles[name]  # Raises for a column that does not exist.
        if not self.learned_features:
            raise InputError("No feature is in use. Keep at least one.")
        return self

    @model_validator(mode="after")
    def _labelled_apart(self) -> Self:
        """Lists and charts tell columns apart by their labels alone."""
        if not self.labels:
            return self
        own = self.source.preset.quantities if self.source.preset else {}
        owners: dict[str, str] = {}
        for name in (column.name for column in self.roles.columns):
            label = labelled(own.get(name) or Quantity(name), self.labels).label
            if owners.setdefault(label, name) != name:
                raise InputError(
                    f"{owners[label]!r} and {name!r} would both be called {label!r}. Give each its own label."
                )
        for name in self.labels:
            self.roles[name]  # Raises for a column that does not exist.
        return self

    @model_validator(mode="after")
    def _given_files_suit(self) -> Self:
        if self.holdout.by == "file" and (self.test_file is None or self.test_file.kind != "upload"):
            raise InputError("The test rows are to come from a second file. Give that file.")
        if self.holdout.by == "mark" and self.holdout.column in (*self.features, self.roles.target):
            raise InputError(
                f"{self.holdout.column!r} marks the test rows, so the models cannot also learn from it. "
                "Name the test rows by another column."
            )
        if self.reference:
            self.reference.check(self)
        if self.predictions in (*self.features, self.roles.target):
            raise InputError(
                f"{self.predictions!r} holds the predictions under review, so no model can learn from it. "
                "To change that, go to “Your model” on the Data page."
            )
        return self

    def quantity(self, table: Table, name: str) -> Quantity:
        """How to show a column, where there is no dataset at hand."""
        return labelled(table.quantity(name), self.labels)

    @property
    def kind(self) -> Kind:
        return KINDS[self.model]

    @property
    def rows_called(self) -> str:
        return self.row_name.strip() or (self.source.preset.row_name if self.source.preset else "rows")

    @property
    def features(self) -> tuple[str, ...]:
        """The features in use, in the table's order: those that are learned from, and those `withheld`."""
        unused = {*self.left_out, *self.protected.keys() - self.withheld}
        return tuple(name for name in self.roles.features if name not in unused)

    @property
    def withheld(self) -> tuple[str, ...]:
        """The protected columns that the user's model takes. Its challenger trains with them emptied."""
        return tuple(name for name in self.protected if self.reference and name in self.reference.columns)

    @property
    def learned_features(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if name not in self.protected)

    def require_unprotected(self, names: Iterable[str], what: str) -> None:
        if clash := [name for name in names if name in self.protected]:
            raise InputError(
                f"{listed(clash, 1)} is protected, so no model of ours learns from it, and it cannot {what}. "
                "Drop one of the two."
            )

    @property
    def active_signs(self) -> dict[str, Sign]:
        """The signs of the features in use, in the table's order. They lack what the model cannot keep."""
        signs = {name: self.signs[name] for name in self.learned_features if name in self.signs}
        signs = signs if self.kind.takes_bends else without_bends(signs)
        return {name: sign for name, sign in signs.items() if self.kind.takes_turns or not sign.turns}

    @property
    def unkept_bends(self) -> list[str]:
        """The features in use whose diminishing or growing returns the model cannot keep."""
        return [name for name in self.learned_features if self.sign(name).bend and not self.kind.takes_bends]

    @property
    def active_trend(self) -> tuple[str, ...]:
        """The features in use that have a trend and can take one, if the model is smooth."""
        trend = self.smooth.trend if self.kind.takes_bends else ()
        named = (name for name in self.learned_features if name in trend)
        return tuple(
            name for name in named if not (self.roles[name].column.has_levels or self.sign(name).ranked)
        )

    @property
    def active_order(self) -> tuple[str, ...]:
        """The order that the model is under: none unless it is the SVM with two ordered features in use."""
        order = tuple(name for name in self.svm.order if name not in (*self.left_out, *self.protected))
        return order if self.kind.takes_order and len(order) > 1 else ()

    @property
    def loss(self) -> NumericLossName:
        """The loss in effect: only some models have a choice, and only for a numeric target."""
        chosen = self.boosting.loss in self.kind.losses and self.roles.positive is None
        return self.boosting.loss if chosen else "squared_error"

    @property
    def quantile(self) -> float | None:
        """The share of outcomes that should lie at or below the prediction, if that is no average."""
        return self.boosting.quantile if self.loss == "quantile" else None

    @property
    def cuts_target(self) -> bool:
        """Whether a numeric target is made a yes or a no, at `svm.threshold`."""
        return self.kind.gives_score and self.roles.positive is None

    @property
    def logs_target(self) -> bool:
        """Whether `log_target` is in effect. A log link already works in logs."""
        numeric = self.roles.positive is None and not self.kind.gives_score
        return self.log_target and numeric and LOSSES[self.loss].link == "identity"

    def sign(self, feature: str) -> Sign:
        return self.signs.get(feature, FREE)

    def with_signs(self, signs: Mapping[str, SignLike]) -> Self:
        """This experiment with these features' signs changed, and the others kept."""
        self.require_unprotected((name for name, sign in signs.items() if Sign.of(sign, name)), "have a sign")
        return self.edit(signs={**self.signs, **signs})

    def rank(self, feature: str, code: float) -> Rank | None:
        """A special code is the best value if no ordinary one gives a prediction that is better news."""
        end = self.sign(feature).ranked.get(code)
        return None if end is None else "best" if (end > 0) == self.decision.high_is_good else "worst"

    def with_rank(self, feature: str, code: float, rank: Rank | None) -> Self:
        end = 0 if rank is None else 1 if (rank == "best") == self.decision.high_is_good else -1
        return self.with_signs({feature: self.sign(feature).with_rank(code, end)})

    def with_roles(self, roles: Roles) -> Self:
        """This experiment under other roles, without what was said of features that they lack or unorder."""
        known, signable = set(roles.features), set(roles.signable)
        present = {column.name for column in roles.columns}
        left_out = known.intersection(self.left_out)
        return self.edit(
            roles=roles,
            labels={name: label for name, label in self.labels.items() if name in present},
            protected={name: bands for name, bands in self.protected.items() if name in present},
            left_out=tuple(left_out) if left_out < known else (),
            signs={name: roles[name].fitting(sign) for name, sign in self.signs.items() if name in signable},
            reasons={name: reason for name, reason in self.reasons.items() if name in known},
            reason_wording={name: words for name, words in self.reason_wording.items() if name in known},
            smooth=self.smooth.edit(trend=[name for name in self.smooth.trend if name in known]),
            svm=self.svm.edit(order=[name for name in self.svm.order if name in signable]),
        )
