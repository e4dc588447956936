"""A fitted model and all that wraps it, compiled to one model of the table's own columns.

Each of the inner model's inputs must follow one column. Thresholds then move to that column, and are
confirmed with the transformers themselves. Last, the source and the result must agree on made-up rows.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from upslope.arrays import Flags, Floats, Ints
from upslope.interchange.black_box import Traits
from upslope.interchange.composing import Readings, on_levels, reading_of
from upslope.interchange.derived import ROUND_NUMBERS, Derived, Trail
from upslope.interchange.limits import ON_A_GRID, TooLarge, Unsupported
from upslope.interchange.matching import source_schema
from upslope.interchange.model import Source, source_of, with_source
from upslope.interchange.nodes import column_names
from upslope.interchange.readers.transformers import class_name, follow, is_idle, selections
from upslope.interchange.readers.wrappers import WRAPPERS, Part, Reader, parts_of
from upslope.interchange.tree_sum import Crossings
from upslope.model.fitted import FittedModel
from upslope.model.form import Form, Inputs
from upslope.model.frames import as_pandas
from upslope.model.steps import above, bisect, step

_CHECKED_ROWS, _CELLS_AT_ONCE = 200, 5_000_000
_HUGE = 1e30  # Libraries part numbers from missing values with thresholds beyond this.
_SET_BITS = 2**28  # The most that one column's splits may take to follow the numbers outside its domain.
_DOUBTS = (
    1e-14,
    1e-10,
    1e-6,
    1e-3,
)  # How far a threshold may be from its first estimate, in successive tries.


def compiled(source: Any, read: Reader, single: Collection[str] = ()) -> Form:
    """`read` reads a model that has no wrapper. The columns in `single` hold float32 numbers."""
    parts = parts_of(source, read)
    first, schemas = parts[0], [source_schema(FittedModel(part.inner)) for part in parts]
    is_bare = not any(part.transformers for part in parts) and len(set(schemas)) == 1
    is_bare &= not source_of(first.inner).is_linear
    if is_bare and class_name(source) not in WRAPPERS:
        return first.inner
    try:
        if is_bare:
            form = _joined(parts, first.inner.inputs, source)
            last_levels = [max(len(column.levels) - 1.0, 0.0) for column in schemas[0].columns]
            rows = _Rows(form.inputs, np.array(last_levels), single)
        else:
            form, rows = _on_columns(parts, source, single)
    except TooLarge as error:
        raise Unsupported("it would be too large on the table's own columns", ON_A_GRID) from error
    _require_agreement(source, form, rows)
    return form


def _joined(parts: Sequence[Part], inputs: Inputs, source: Any) -> Form:
    first = parts[0]
    origin = replace(source_of(first.inner).origin, link=first.link)
    if len(parts) > 1 or first.transformers:  # Whether its zeros are missing has been settled.
        origin = replace(origin, sparse=False)
    signs = {
        name: sign if first.direction > 0 else sign.flipped()
        for name, sign in first.inner.signs.items()
        if all(part.inner.signs.get(name) == sign and part.direction == first.direction for part in parts)
    }
    has_classes = first.inner.output.classes is not None and Traits.of(source).classes is not None
    form = replace(first.inner, inputs=inputs, signs=signs).with_output(
        classes=np.asarray(source.classes_) if has_classes else None,
        is_score=has_classes and not hasattr(source, "predict_proba"),
        threshold=first.threshold,
    )
    return with_source(form, Source(tuple(part.member for part in parts), origin))


def _on_columns(parts: list[Part], source: Any, single: Collection[str]) -> tuple[Form, "_Rows"]:
    trail, (names, named) = Trail(), _names(parts[0])
    followed = [_inputs(part, len(names), trail) for part in parts]
    kept = sorted(set().union(*(_needed(part, names, named) for part in parts)))
    users: list[list[Derived]] = [[] for _ in names]
    for each in chain(*followed, trail.dropped):
        users[each.column].append(each)
    large = {column for each in zip(parts, followed, strict=True) for column in _large_columns(*each)}
    readings = Readings([reading_of(names[at], users[at], trail, at in large) for at in kept], named)
    schema, places = readings.schema, {at: place for place, at in enumerate(kept)}
    if not parts[0].transformers:  # It takes the names of columns as the inner model does.
        underscores = source_schema(FittedModel(parts[0].inner)).conventions.underscores
        schema = replace(schema, conventions=replace(schema.conventions, underscores=underscores))
    if source_of(parts[0].inner).origin.library == "XGBoost":
        computed = {each.column for each in chain(*followed) if each.computing and not each.levels}
        doubles = tuple(places[at] for at in sorted(computed) if names[at] not in single)
        schema = replace(schema, conventions=replace(schema.conventions, doubles=doubles))
    inputs = Inputs(schema, np.empty((0, len(kept))), ordinary_spans=readings.spans)
    rows, moved = _Rows(inputs, np.array([each.plain for each in readings.each]), single), []
    for part, derived in zip(parts, followed, strict=True):
        derived = readings.encoded([each.after(places[each.column], ()) for each in derived])
        signs = readings.signs(part.inner, derived)
        if source_of(part.inner).origin.library == "XGBoost" and sparse.issparse(rows.through(part)):
            derived = [each.then(step("fill", 0, np.nan)) for each in derived]
        body = part.member.body.on(derived, schema, partial(_confirmed, part, derived, rows))
        moved.append(
            part._replace(member=part.member._replace(body=body), inner=replace(part.inner, signs=signs))
        )
    return _joined(moved, inputs, source), rows


def _large_columns(part: Part, inputs: list[Derived]) -> Iterator[int]:
    """Those with so many splits that there is no room to follow numbers outside their steps' domain."""
    for index, each in enumerate(inputs):
        thresholds = () if each.levels else part.member.body.thresholds(index)
        if len(thresholds) * len(np.unique(thresholds)) > _SET_BITS:
            yield each.column


def _first_step(part: Part) -> Any:
    first: Any = part.transformers[0] if part.transformers else None
    while class_name(first) in ("Pipeline", "FrozenEstimator"):
        steps = [each for _, each in first.steps] if class_name(first) == "Pipeline" else [first.estimator]
        first = next((each for each in steps if not is_idle(each)), None)
    return first


def _names(part: Part) -> tuple[list[str], bool]:
    """Of the columns that it was trained on, and whether those were their own."""
    if not part.transformers:
        return part.inner.inputs.schema.names, part.inner.inputs.schema.named
    traits = Traits.of(_first_step(part))
    if traits.width is None:
        follow(part.transformers[0], [Derived(0)], Trail())  # This names a step that cannot be followed.
        raise Unsupported("its first step does not record its columns", ON_A_GRID)
    return column_names(traits.names, traits.width), bool(traits.names)


def _needed(part: Part, names: list[str], named: bool) -> set[int]:
    """A `ColumnTransformer` does without the named columns that it drops. Other steps need them all."""
    first = _first_step(part)
    if not (named and class_name(first) == "ColumnTransformer"):
        return set(range(len(names)))
    return {at for _, transformer, chosen in selections(first) if transformer != "drop" for at in chosen}


def _inputs(part: Part, width: int, trail: Trail) -> list[Derived]:
    inputs, inner = [Derived(index) for index in range(width)], source_schema(FittedModel(part.inner))
    for transformer in part.transformers:
        inputs = follow(transformer, inputs, trail)
    if len(inputs) != len(inner.columns):
        raise Unsupported(
            f"its steps seem to make {len(inputs)} of its {len(inner.columns)} inputs", ON_A_GRID
        )
    is_xgboost = source_of(part.inner).origin.library == "XGBoost"
    uncoded = is_xgboost and any(not inputs[index].computing for index in inner.conventions.coded)
    if uncoded or inner.conventions.spare_levels or inner.conventions.hashed:
        raise Unsupported("its last step does not record the levels of its categories", ON_A_GRID)
    if not part.inner.inputs.takes_missing:
        inputs = [each.then(step("require")) for each in inputs]
    return on_levels(inner, inputs, trail)


@dataclass(frozen=True)
class _Rows:
    """Makes up rows that the source takes."""

    inputs: Inputs
    plain: Floats  # one such row, encoded
    single: Collection[str]

    def table(self, matrix: Floats) -> Any:
        schema = self.inputs.schema
        numbers = [each.name for each in schema.columns if each.name in self.single and not each.has_levels]
        frame = schema.decode(matrix).astype(dict.fromkeys(numbers, np.float32))
        return frame if schema.named else frame.to_numpy()

    def through(self, part: Part, matrix: Floats | None = None) -> Any:
        """The inputs that the part's own transformers make."""
        found = self.table(self.plain[None] if matrix is None else matrix)
        for transformer in part.transformers:
            found = _calling(transformer.transform, found)
        return found

    def inputs_at(self, part: Part, columns: Ints, inputs: Ints, values: Floats) -> Floats:
        """Each of these inputs where its column has the value. Different columns share a row."""
        lines, found = pd.Series(columns).groupby(columns).cumcount().to_numpy(), np.empty(len(values))
        size = _CELLS_AT_ONCE // max(len(self.plain), len(part.inner.inputs.schema.columns))
        for block in range(lines.max() // size + 1):
            own = np.flatnonzero(lines // size == block)
            rows, matrix = lines[own] % size, np.tile(self.plain, (lines[own].max() % size + 1, 1))
            matrix[rows, columns[own]] = values[own]
            made = self.through(part, matrix)
            made = pd.DataFrame(made.toarray() if sparse.issparse(made) else as_pandas(made))
            wanted, places = np.unique(inputs[own], return_inverse=True)
            found[own] = made.iloc[:, wanted].to_numpy(np.float64)[rows, places]
        return found


def _calling(method: Callable[[Any], Any], rows: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return method(rows)
    except Exception as error:  # Each library has errors of its own.
        raise Unsupported(f"it refuses the rows that check it ({str(error)[:150]})", ON_A_GRID) from error


def _confirmed(
    part: Part, derived: Sequence[Derived], rows: _Rows, found: dict[int, Crossings]
) -> dict[int, Floats]:
    """The last digits of a place depend on the library's version and on the table's types, so it is asked."""
    if not (found and part.transformers):
        return {index: each.places for index, each in found.items()}
    sizes = [len(each.places) for each in found.values()]
    inputs = np.repeat(list(found), sizes)
    columns = np.array([each.column for each in derived])[inputs]
    thresholds, places, lows, highs = map(np.concatenate, zip(*found.values(), strict=True))
    rises = np.concatenate([derived[index](each.highs) > each.thresholds for index, each in found.items()])

    def is_past(at: Ints, values: Floats) -> Flags:
        return (rows.inputs_at(part, columns[at], inputs[at], values) > thresholds[at]) == rises[at]

    def straddle(at: Ints, low: Floats, high: Floats) -> Flags:
        before, after = np.split(is_past(np.tile(at, 2), np.append(low, high)), 2) if len(at) else (at, at)
        return after > before

    doubted = np.flatnonzero(np.abs(places) < _HUGE)
    scales = pd.Series(np.abs(places[doubted])).groupby(inputs[doubted]).transform("median").to_numpy()
    reach = np.zeros(len(places))
    reach[doubted] = np.abs(places[doubted]) + scales + 1e-6
    doubted = doubted[~straddle(doubted, places[doubted], above(places[doubted]))]
    for doubt in _DOUBTS:
        low, high = ((places + side * doubt * reach).clip(lows, highs)[doubted] for side in (-1, 1))
        inside = straddle(doubted, low, high)
        places[doubted[inside]] = bisect(partial(is_past, doubted[inside]), low[inside], high[inside])
        doubted = doubted[~inside]
    if len(doubted):
        name = rows.inputs.schema.names[columns[doubted[0]]]
        raise Unsupported(f"its steps do not map {name!r} as their settings say", ON_A_GRID)
    return dict(zip(found, np.split(places, np.cumsum(sizes)[:-1]), strict=True))


def _require_agreement(source: Any, form: Form, rows: _Rows) -> None:
    """A steep calibrator can magnify the source's rounding, so a few rows may differ."""
    random, schema = np.random.default_rng(0), source_schema(FittedModel(form))
    matrix, body = np.empty((_CHECKED_ROWS, len(schema.columns))), source_of(form).members[0].body
    for index, column in enumerate(schema.columns):
        low, high = form.inputs.ordinary_spans.get(index, (-np.inf, np.inf))
        values = body.thresholds(index) if len(body.thresholds(index)) else ROUND_NUMBERS
        values = values[(low + 1e-6 < values) & (values < high - 1e-6) & (np.abs(values) < 1e12)]
        values = np.arange(len(column.levels)) if column.has_levels else values.astype(np.float32)
        values = values[-1:] if index in schema.conventions.hashed else values  # A hash is no cell.
        gaps = [] if index in schema.conventions.required or not form.inputs.takes_missing else [np.nan]
        matrix[:, index] = random.choice(
            np.r_[values[:: len(values) // 20 + 1], rows.plain[index], gaps], len(matrix)
        )
    table = rows.table(matrix)
    if schema.conventions.underscores or schema.conventions.coded or schema.conventions.spare_levels:
        table = matrix if not any(column.has_levels for column in schema.columns) else table
    theirs = np.asarray(_calling(getattr(source, str(Traits.of(source).method)), table))
    with np.errstate(all="ignore"):
        theirs, ours = theirs.reshape(len(matrix), -1)[:, -1], form.response(form.inputs.encode(table))
        size = np.nan_to_num(np.median(np.abs(ours)), posinf=0)
        agree = np.isclose(ours, theirs, 1e-4, 1e-4 * size) | ~np.isfinite(theirs)
    if agree.mean() < 0.97:
        raise Unsupported("it does not predict as its steps' settings say", ON_A_GRID)
