"""An imported model's table of nodes as a model file's arrays, and back."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from upslope.export.container import Arrays, Contents, Damaged, require
from upslope.interchange.limits import Unreadable, within_limit
from upslope.interchange.model import Origin, imported, source_of
from upslope.interchange.nodes import LEAF, Nodes
from upslope.interchange.source_schema import Conventions, SourceSchema, conventions_of
from upslope.model.fitted import FittedModel
from upslope.model.form import Form
from upslope.model.schema import Schema


@dataclass(frozen=True)
class _Source:
    origin: Origin
    conventions: Conventions | None
    signs: dict[str, Literal[-1, 1]]
    notes: tuple[str, ...]


def stored_import(form: Form) -> tuple[dict[str, Any], Arrays]:
    """An imported model's part of the header, and its arrays."""
    schema, source = form.inputs.schema, source_of(form)
    conventions = conventions_of(schema)
    signs = {name: sign.plain for name, sign in form.signs.items()}
    return asdict(_Source(source.origin, conventions, signs, form.notes)), _arrays(source.nodes)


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
        for index in conventions.coded:
            levels = schema.columns[index].levels if 0 <= index < len(schema.columns) else ()
            require(levels and all(isinstance(code, int) for code in levels), "a column of codes has none")
    signs = [source.signs.get(name, 0) for name in schema.names]
    try:
        return imported(_read_nodes(contents), schema, source.origin, classes, signs, source.notes)
    except Unreadable as error:
        raise Damaged(error.cause) from error


def _read_nodes(contents: Contents) -> Nodes:
    feature = contents.array("features", "<i2")
    within_limit(len(feature), "nodes")
    is_split, numbers = feature != LEAF, contents.array("numbers", "<f8", len(feature))
    links = np.concatenate(
        [contents.array("short_children", "<u2", -1, 2), contents.array("children", "<i4", -1, 2)]
    )
    require(len(links) == is_split.sum(), "a split lacks its sides")
    (left, right), missing_left = np.zeros((2, len(feature)), np.int32), np.zeros(len(feature), bool)
    left[is_split], right[is_split] = links.T
    missing_left[is_split] = contents.array("missing_left", "u1", len(links))
    splits, sizes = contents.array("level_splits", "<i4", -1, 2).T
    within_limit(len(splits), "splits on levels")
    require(sizes.min(initial=0) >= 0, "a set of levels is wrong")
    sets = np.split(contents.array("levels", "<i4", int(sizes.sum())), sizes.cumsum())
    low, high = contents.finite("blank", 2).tolist()
    nodes = Nodes(
        contents.array("starts", "<i8"), feature.astype(np.int32), numbers, missing_left, left, right, numbers
    )
    return replace(
        nodes,
        base=float(contents.finite("base", 1)[0]),
        levels=dict(zip(splits.tolist(), sets, strict=False)),
        blank=(low, high),
        blanking=contents.array("blanking", "<i4"),
    )
