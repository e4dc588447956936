"""An imported model's nodes or terms as a model file's arrays, and back."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat, NonNegativeInt, TypeAdapter

from upslope.arrays import Floats
from upslope.export.container import Arrays, Contents, Damaged, require
from upslope.interchange.composing import direction_of
from upslope.interchange.limits import Unreadable, within_limit
from upslope.interchange.model import Body, Member, Origin, Source, body_of, form_of, source_of
from upslope.interchange.nodes import LEAF, Nodes
from upslope.interchange.source_schema import Conventions, SourceSchema, conventions_of
from upslope.interchange.terms import Terms
from upslope.interchange.tree_sum import TreeSum
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.output import Output
from upslope.model.schema import Schema
from upslope.model.steps import Chain, Step

# Each step's name and the sizes of its two tables, which lie end to end in the member "constants".
_Chain = tuple[tuple[str, NonNegativeInt, NonNegativeInt], ...]


@dataclass(frozen=True)
class _Member:
    steps: _Chain = ()
    terms: tuple[tuple[_Chain, ...], ...] | None = None  # of a linear model
    further: dict[int, tuple[FiniteFloat, ...]] = field(default_factory=dict)  # of trees


@dataclass(frozen=True)
class _Source:
    origin: Origin
    conventions: Conventions | None
    signs: dict[str, Literal[-1, 1]]
    notes: tuple[str, ...]
    members: tuple[_Member, ...] = (_Member(),)
    spans: dict[int, tuple[FiniteFloat | None, FiniteFloat | None]] = field(default_factory=dict)
    is_score: bool = False
    threshold: FiniteFloat | None = None


def stored_import(form: Form) -> tuple[dict[str, Any], Arrays]:
    """An imported model's part of the header, and its arrays."""
    source, members = source_of(form), []
    arrays: dict[str, NDArray[Any]] = {}
    tables: list[Floats] = []

    def listed(chain: Chain) -> _Chain:
        tables.extend(table for step in chain for table in (step.x, step.y))
        return tuple((step.name, len(step.x), len(step.y)) for step in chain)

    for index, (body, steps) in enumerate(source.members):
        if source.is_linear:
            terms = cast(Terms, body)
            members.append(_Member(listed(steps), tuple(tuple(map(listed, own)) for own in terms.chains)))
            own: Arrays = {"base": np.array([terms.intercept])}
        else:
            nodes = cast(TreeSum, body).nodes
            members.append(
                _Member(listed(steps), None, {at: cuts.tolist() for at, cuts in nodes.further.items()})
            )
            own = _arrays(nodes)
        arrays |= {_prefix(index) + name: array for name, array in own.items()}
    stored = _Source(
        source.origin,
        conventions_of(form.inputs.schema),
        {name: sign.plain for name, sign in form.signs.items()},
        form.notes,
        tuple(members),
        {at: (_finite(low), _finite(high)) for at, (low, high) in form.inputs.ordinary_spans.items()},
        form.output.is_score,
        form.output.threshold,
    )
    return asdict(stored), arrays | ({"constants": np.concatenate(tables)} if tables else {})


def _prefix(index: int) -> str:
    return f"fold_{index + 1}_" if index else ""


def _finite(end: float) -> float | None:
    return end if np.isfinite(end) else None


def _arrays(nodes: Nodes) -> Arrays:
    """A node has a threshold or a value, and only splits have sides."""
    is_split = nodes.feature != LEAF
    links = np.column_stack([nodes.left[is_split], nodes.right[is_split]])
    is_small = np.diff(nodes.starts).max() <= 2**16
    return {
        "base": np.array([nodes.base]),
        "starts": nodes.starts.astype(np.int64),
        "features": nodes.feature.astype(np.int16),
        "numbers": np.where(is_split, nodes.threshold, nodes.value),
        "missing_left": nodes.missing_left[is_split].astype(np.uint8),
        "short_children": links[: len(links) * is_small].astype(np.uint16),
        "children": links[len(links) * is_small :].astype(np.int32),
        "level_splits": np.array([(node, len(own)) for node, own in nodes.levels.items()], np.int32),
        "levels": np.concatenate([np.empty(0, np.int32), *nodes.levels.values()]).astype(np.int32),
        "blank": np.array(nodes.blank),
        "blanking": nodes.blanking.astype(np.int32),
    }


def read_import(stored: object, schema: Schema, classes: Any, contents: Contents) -> FittedModel:
    source = TypeAdapter(_Source).validate_python(stored)
    if (conventions := source.conventions) is not None:
        schema = SourceSchema(schema.columns, schema.named, conventions)
        _check_conventions(schema, conventions)
    require(source.members and set(source.spans) <= set(range(len(schema.columns))), "a part of it is absent")
    require(len({member.terms is None for member in source.members}) == 1, "its folds are of different kinds")
    signs = [source.signs.get(name, 0) for name in schema.names]
    output = Output(classes=classes, is_score=source.is_score, threshold=source.threshold)
    try:
        read = Source(tuple(_read_members(source, contents)), source.origin)
        form = form_of(read, schema, output, signs, source.notes)
    except Unreadable as error:
        raise Damaged(error.cause) from error
    spans = {
        at: (-np.inf if low is None else low, np.inf if high is None else high)
        for at, (low, high) in source.spans.items()
    }
    require(all(low <= high for low, high in spans.values()), "a column's range is empty")
    return FittedModel(form.with_inputs(ordinary_spans=spans))


def _check_conventions(schema: Schema, conventions: Conventions) -> None:
    columns = dict(enumerate(schema.columns))
    guarded = {*conventions.required, *conventions.doubles, *(each[0] for each in conventions.bounded)}
    require(guarded <= set(columns), "it guards a column that is not there")
    for index in (*conventions.coded, *conventions.hashed, *conventions.open_ended, *conventions.closed):
        require(index in columns and columns[index].levels, "a column of codes has none")
    are_codes = (isinstance(code, int) for index in conventions.coded for code in columns[index].levels)
    require(all(are_codes), "a column of codes has none")


def _read_members(source: _Source, contents: Contents) -> Iterator[Member]:
    has_tables = any(member.steps or any(member.terms or ()) for member in source.members)
    rest: Floats = contents.array("constants", "<f8") if has_tables else np.empty(0)

    def read(listed: _Chain) -> Chain:
        nonlocal rest
        chain = []
        for name, n_x, n_y in listed:
            require(n_x + n_y <= len(rest), "a step lacks its table")
            x, y, rest = np.split(rest, [n_x, n_x + n_y])
            chain.append(Step(name, x, y))
        require(all(step.is_sound for step in chain), "a step is unknown, or its table is wrong")
        return tuple(chain)

    for index, member in enumerate(source.members):
        steps, prefix = read(member.steps), _prefix(index)
        require(direction_of(steps) > 0, "its response can fall as its raw output rises")
        base = float(contents.finite(f"{prefix}base", 1)[0])
        if member.terms is None:
            further = {node: np.array(cuts) for node, cuts in member.further.items()}
            body: Body = body_of(
                replace(_read_nodes(contents, prefix), base=base, further=further), source.origin
            )
        else:
            body = Terms(base, tuple(tuple(map(read, own)) for own in member.terms))
        yield Member(body, steps)


def _read_nodes(contents: Contents, prefix: str) -> Nodes:
    def array(name: str, *layout: Any) -> Any:
        return contents.array(prefix + name, *layout)

    feature = array("features", "<i2")
    within_limit(len(feature), "nodes")
    is_split, numbers = feature != LEAF, array("numbers", "<f8", len(feature))
    links = np.concatenate([array("short_children", "<u2", -1, 2), array("children", "<i4", -1, 2)])
    require(len(links) == is_split.sum(), "a split lacks its sides")
    (left, right), missing_left = np.zeros((2, len(feature)), np.int32), np.zeros(len(feature), bool)
    left[is_split], right[is_split] = links.T
    missing_left[is_split] = array("missing_left", "u1", len(links))
    splits, sizes = array("level_splits", "<i4", -1, 2).T
    within_limit(len(splits), "splits on levels")
    require(sizes.min(initial=0) >= 0, "a set of levels is wrong")
    sets = np.split(array("levels", "<i4", int(sizes.sum())), sizes.cumsum())
    low, high = contents.finite(f"{prefix}blank", 2).tolist()
    nodes = Nodes(
        array("starts", "<i8"), feature.astype(np.int32), numbers, missing_left, left, right, numbers
    )
    return replace(
        nodes,
        levels=dict(zip(splits.tolist(), sets, strict=False)),
        blank=(low, high),
        blanking=array("blanking", "<i4"),
    )
