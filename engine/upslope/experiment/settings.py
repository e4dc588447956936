"""The experiment: every choice behind a pair of models, as one immutable and validated value."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    InstanceOf,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from upslope.data.limits import MAX_COLUMNS
from upslope.data.presets import PRESETS, Preset
from upslope.data.reading.options import ReadOptions
from upslope.data.roles import Roles
from upslope.data.split import Holdout
from upslope.data.table import FileKey, Table
from upslope.data.units import LONGEST_LABEL, ColumnLabel, Quantity, labelled
from upslope.errors import InputError, listed, suggestion
from upslope.experiment.kinds import KINDS, Kind, ModelName
from upslope.experiment.labels import ModelLabel
from upslope.model.signs import FREE, Sign, SignLike, without_bends
from upslope.trees.boosted.losses import LOSSES, NumericLossName

Rank = Literal["best", "worst"]

LONGEST_REASON, LONGEST_TITLE, MOST_BANDS = 500, 150, 20


class _Choices(dict[str, Any]):
    """A value for some features: hashable, in one order, and without the empty ones."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(sorted((name, value) for name, value in values.items() if value))


_Sentences = Annotated[
    Mapping[str, Annotated[str, Field(max_length=LONGEST_REASON)]], AfterValidator(_Choices.of)
]
_Bands = Annotated[
    tuple[float, ...], Field(max_length=MOST_BANDS), AfterValidator(lambda edges: tuple(sorted(set(edges))))
]
_StoredSign = Annotated[InstanceOf[Sign], PlainSerializer(lambda sign: sign.plain)]


def _signs(given: object) -> object:
    if not isinstance(given, Mapping):
        return given
    return {name: Sign.of(sign, name) for name, sign in given.items()}


_Signs = Annotated[Mapping[str, _StoredSign], BeforeValidator(_signs), AfterValidator(_Choices.of)]


class Settings(BaseModel):
    """A frozen group of settings. `edit` and `parse` raise `InputError` for a value out of bounds."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    @classmethod
    def parse(cls, values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(_explained(error)) from None

    def edit(self, **changes: Any) -> Self:
        return self.parse(dict(self) | changes)


CautionKind = Literal[
    "leak",  # A feature gives the target away.
    "duplicates",  # Held-out rows are copies of training rows.
    "overlap",  # The model under review may have been trained on the held-out rows.
    "linked",  # A signed column moves with others, which the proof leaves open.
    "group",  # Some rows are predicted clearly worse than the rest.
    "protected",  # The model under review uses a protected column.
    "drift",  # The held-out rows are unlike the training rows.
    "fit",  # A model plainly does not fit the table.
    "assumed",  # Something was guessed.
    "unchecked",  # A rule was not applied.
    "dropped",  # Some rows are not in use.
    "reading",  # Something in the file had to be skipped or interpreted.
]


class Caution(NamedTuple):
    """Something that qualifies a verdict, and is shown wherever that verdict is."""

    kind: CautionKind
    columns: tuple[str, ...]
    text: str

    @classmethod
    def of(cls, kind: CautionKind, text: str, names: Iterable[str]) -> Self:
        """About those of the named columns that the text quotes."""
        return cls(kind, tuple(name for name in names if repr(name) in text), text)


class Source(Settings):
    """Where the table is from. `name` is a preset's name, an OpenML id or a file name, never a path."""

    kind: Literal["preset", "openml", "upload"]
    name: str = Field(min_length=1, max_length=255)
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    options: ReadOptions | None = None  # those that the user gave
    file: FileKey | None = None  # of an upload, unless it was saved in version 1

    @property
    def preset(self) -> Preset | None:
        return PRESETS[self.name] if self.kind == "preset" else None

    @property
    def kept_levels(self) -> tuple[str, ...]:
        return self.options.kept_levels if self.options else ()

    def with_its_levels(self, options: ReadOptions) -> ReadOptions:
        """For another file of the same columns, in which the same cells must stay text."""
        text_columns = self.options.text_columns if self.options else ()
        return replace(options, kept_levels=self.kept_levels, text_columns=text_columns)

    def holds(self, table: Table) -> bool:
        """Whether the table has these cells, or was read from these bytes in the same way."""
        return table.digest == self.digest or (self.file is not None and table.file == self.file)

    @model_validator(mode="after")
    def _known(self) -> Self:
        if self.kind == "preset" and self.name not in PRESETS:
            raise InputError(f"There is no preset {self.name!r}. {suggestion(self.name, PRESETS)}")
        if self.kind == "openml" and not (self.name.isascii() and self.name.isdigit()):
            raise InputError(f"{self.name!r} is not an OpenML id. Give a whole number, such as 537.")
        return self


Logged = bool | Literal["log1p", "log10"]
LOGARITHMS: dict[Logged, str] = {
    False: "{} as it is",
    True: "the logarithm of {}",
    "log1p": "the logarithm of 1 + {}",
    "log10": "the base-10 logarithm of {}",
}
_LevelCodes = Annotated[Mapping[str, int], AfterValidator(lambda codes: _Choices(sorted(codes.items())))]


class Usage(Settings):
    """How a user's model is run, as far as its file does not say."""

    logged: Logged = False  # which logarithm of the target it predicts: True for the natural one
    sparse: bool = False  # whether it takes a sparse matrix
    best_round: bool = False  # whether it stops at its best round
    levels: Annotated[Mapping[str, _LevelCodes], AfterValidator(_Choices.of)] = {}  # its numbers for them

    @property
    def logs_target(self) -> bool:
        """Whether both models are compared in logarithms. A target that needs log1p may have zeros."""
        return self.logged in (True, "log10")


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


class ForestSettings(Settings):
    n_estimators: int = Field(default=100, ge=1, le=500)
    max_depth: int = Field(default=20, ge=1, le=30)
    min_samples_leaf: int = Field(default=2, ge=1, le=1000)
    max_features: float = Field(default=1 / 3, gt=0, le=1)
    monotone_rule: Literal["steps", "bounds"] = "steps"


class BoostingSettings(Settings):
    """With `cross_validate`, five folds choose the number of trees, up to `n_estimators`.

    With `tune`, a search replaces all the settings but the loss's and `interactions`: see `recipe.tuned`.
    """

    n_estimators: int = Field(default=300, ge=1, le=2000)
    learning_rate: float = Field(default=0.1, ge=0.001, le=1)
    max_leaf_nodes: int = Field(default=31, ge=2, le=255)
    min_samples_leaf: int = Field(default=20, ge=1, le=1000)
    fading: float = Field(default=0.15, ge=0, le=1)
    head_start: bool = True
    subsample: float = Field(default=1.0, gt=0, le=1)
    max_features: float = Field(default=1.0, gt=0, le=1)
    l2_regularization: float = Field(default=0.0, ge=0, le=1e6)
    max_thresholds: int | None = Field(default=None, ge=1, le=255)
    loss: NumericLossName = "squared_error"
    power: float = Field(default=1.5, gt=1, lt=2)  # of the Tweedie loss
    quantile: float = Field(default=0.5, gt=0, lt=1)  # of the quantile loss
    log_link: bool = False  # for squared error
    interactions: bool = True
    cross_validate: bool = False
    tune: bool = False

    def with_loss(self, loss: NumericLossName) -> Self:
        """Counts and claims are mostly noise, so their losses also switch cross-validation on."""
        return self.edit(loss=loss, cross_validate=self.cross_validate or LOSSES[loss].counts_events)

    def with_chosen(self, chosen: Mapping[str, Any]) -> Self:
        """With the settings that a booster's `search` returned."""
        own = {name: value for name, value in chosen.items() if name in type(self).model_fields}
        return self.edit(**own, cross_validate=False)


class SmoothSettings(Settings):
    """`trees` says whether boosted trees take the free features. With `choose`, the training rows decide.

    The curves of the features in `trend` go on past their last value. The loss is that of `BoostingSettings`.
    """

    trees: bool = False
    choose: bool = True
    trend: tuple[str, ...] = Field(default=(), max_length=MAX_COLUMNS)


class SvmSettings(Settings):
    """`order` names features from the smallest weight to the largest. `threshold` is in real units."""

    C: float = Field(default=1.0, ge=1e-4, le=1e4)
    order: tuple[str, ...] = Field(default=(), max_length=MAX_COLUMNS)
    threshold: float | Literal["median"] = "median"


class Decision(Settings):
    """Whether a high prediction is good news, and the cut-off in real units (None: the page's default).

    A wrong-way move of no more than `tolerance` counts as slight. The SVM's score is in no real unit, so it
    has a cut-off and a tolerance of its own.
    """

    high_is_good: bool = True
    cutoff: float | None = None
    score_cutoff: float = 0.0
    tolerance: float | None = Field(default=None, ge=0)
    score_tolerance: float | None = Field(default=None, ge=0)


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
        Mapping[str, _Bands], AfterValidator(lambda marks: _Choices(sorted(marks.items())))
    ] = {}
    signs: _Signs = {}
    reasons: _Sentences = {}
    reason_wording: _Sentences = {}  # for reason codes: how to say that a feature hurts a row
    model: ModelName = "forest"
    forest: ForestSettings = ForestSettings()
    boosting: BoostingSettings = BoostingSettings()
    smooth: SmoothSettings = SmoothSettings()
    svm: SvmSettings = SvmSettings()
    decision: Decision = Decision()
    labels: Annotated[Mapping[str, ColumnLabel], AfterValidator(_Choices.of)] = {}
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


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return str(cause)
    place = ".".join(str(part) for part in first["loc"])[:100] or "experiment"
    return f"The setting {place!r} cannot be used: {first['msg'][0].lower()}{first['msg'][1:]}."
