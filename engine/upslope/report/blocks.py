"""What a section of the report is made of. All text is plain, and `blocks.html` escapes it.

A section is a function from a `Subject` to a `Section`, or to None where it has nothing to say.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import plotly.graph_objects as go

from upslope.experiment.pair import Call, Pair
from upslope.explain.proof import Status
from upslope.explain.words.phrases import Cell, TextTable

MOST_CHARTS = 12  # In one section.


@dataclass(frozen=True)
class Subject:
    pair: Pair
    rows: bool  # whether individual rows, and values that few rows share, may be shown
    call: Call  # runs a slow step, and remembers its result


class Text(NamedTuple):
    """A paragraph. A `Cell` among its parts is set in bold, in its tone's colour."""

    parts: str | Sequence[str | Cell]
    style: Literal["", "lead", "note", "caution", "verdict"] = ""


class Chart(NamedTuple):
    figure: go.Figure
    alt: str


class Part(NamedTuple):
    """Blocks that stay on one printed page if they fit, under a small heading and a line on what to see."""

    title: str
    text: str
    blocks: Sequence["Block"]


class Listing(NamedTuple):
    values: Mapping[str, str]


class Code(NamedTuple):
    """With a title it is folded away. Paper gets it only if it is `printed`."""

    code: str
    title: str = ""
    printed: bool = True


class Attachment(NamedTuple):
    """A file inside the report, as a link between two pieces of a sentence."""

    before: str
    name: str
    after: str
    json: str


class Outcome(NamedTuple):
    status: Status
    text: str


class RuleLine(NamedTuple):
    mark: str
    rule: str
    reason: str
    constrained: Outcome
    reference: Outcome


class Rules(NamedTuple):
    lines: Sequence[RuleLine]


Block = Text | Chart | TextTable | Part | Listing | Code | Attachment | Rules


class Answer(NamedTuple):
    """A card on the first page. It is for a board, so it names no metric, method or kind of model."""

    question: str
    verdict: str
    sentences: Sequence[str] = ()


class Section(NamedTuple):
    """A section without blocks only gives its answer."""

    name: str  # its anchor
    title: str
    blocks: Sequence[Block]
    answer: Answer | None = None
