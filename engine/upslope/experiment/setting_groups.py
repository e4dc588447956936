"""The groups of settings that an experiment is made of. Each is checked without the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from upslope.data.limits import MAX_COLUMNS
from upslope.data.presets import PRESETS, Preset
from upslope.data.reading.options import ReadOptions
from upslope.data.table import FileKey, Table
from upslope.errors import InputError, suggestion
from upslope.trees.boosted.losses import LOSSES, NumericLossName


class Choices(dict[str, Any]):
    """A value for some features: hashable, in one order, and without the empty ones."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.items()))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        return cls(sorted((name, value) for name, value in values.items() if value))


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


def _explained(error: ValidationError) -> str:
    first = error.errors()[0]
    if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
        return str(cause)
    place = ".".join(str(part) for part in first["loc"])[:100] or "experiment"
    return f"The setting {place!r} cannot be used: {first['msg'][0].lower()}{first['msg'][1:]}."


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
_LevelCodes = Annotated[Mapping[str, int], AfterValidator(lambda codes: Choices(sorted(codes.items())))]


class Usage(Settings):
    """How a user's model is run, as far as its file does not say."""

    logged: Logged = False  # which logarithm of the target it predicts: True for the natural one
    sparse: bool = False  # whether it takes a sparse matrix
    best_round: bool = False  # whether it stops at its best round
    levels: Annotated[Mapping[str, _LevelCodes], AfterValidator(Choices.of)] = {}  # its numbers for them

    @property
    def logs_target(self) -> bool:
        """Whether both models are compared in logarithms. A target that needs log1p may have zeros."""
        return self.logged in (True, "log10")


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
