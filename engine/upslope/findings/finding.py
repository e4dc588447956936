"""The form of every finding, and the blocks that its evidence is made of. All text is plain."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import plotly.graph_objects as go

from upslope.experiment.cautions import Caution
from upslope.experiment.pair import Call, Pair
from upslope.experiment.settings import Experiment
from upslope.explain.proof import Status
from upslope.explain.stability.groups import FEWEST_ROWS
from upslope.explain.words import Cell, TextTable, counted

MOST_CHARTS = 12  # In one section of the report.


class Text(NamedTuple):
    """A paragraph. A `Cell` among its parts is set in bold, in its tone's colour."""

    parts: str | Sequence[str | Cell]
    style: Literal["", "lead", "note", "caution"] = ""


class Chart(NamedTuple):
    figure: go.Figure
    alt: str


class Part(NamedTuple):
    """Blocks that stay on one printed page if they fit, under a small heading and a line on what to see."""

    title: str
    text: str
    blocks: Sequence["Block"]


# Only the report draws the remaining kinds of block.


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


class RuleTable(NamedTuple):
    lines: Sequence[RuleLine]


Block = Text | Chart | TextTable | Part | Listing | Code | Attachment | RuleTable


@dataclass(frozen=True, repr=False)
class Subject:
    """What is being audited. Every slow step runs through `call`, which remembers its result."""

    pair: Pair
    call: Call
    shows_rows: bool = True  # whether single rows, and values that few rows share, may be shown
    needs_model: ClassVar[bool] = True  # Otherwise it can judge a column of predictions too.
    takes_pin: ClassVar[bool] = True  # Otherwise it is about the present experiment alone.

    def __post_init__(self) -> None:
        if not self.takes_pin:
            object.__setattr__(self, "pair", self.pair.unpinned)
        if not self.needs_model:
            object.__setattr__(self, "pair", self.pair.on_trial)

    @property
    def most_groups(self) -> int:
        """Into how many equal groups the held-out rows may be cut."""
        return len(self.pair.test) // (1 if self.shows_rows else FEWEST_ROWS)


class Finding(Subject):
    """One question about a pair, and its answer. A subclass overrides the parts that it has.

    Each part is computed when it is read, so a surface pays only for what it shows.
    """

    name: ClassVar[str]  # its key in Python, and its anchor in the report
    question: ClassVar[str]
    # Its tab on the Audit page: the name that links use, and the label. Findings may share a tab.
    tab: ClassVar[tuple[str, str] | None] = None
    working: ClassVar[str] = "Working"  # what a progress bar says meanwhile
    is_main: ClassVar[bool] = True  # whether summaries and the report's first page give its answer

    @classmethod
    def suits(cls, experiment: Experiment) -> bool:
        """Whether the question makes sense for this experiment."""
        return True

    @property
    def title(self) -> str:
        """The heading of its section in the report."""
        return self.question

    @property
    def verdict(self) -> str:
        """The answer in one sentence, or nothing if there is nothing to say."""
        return ""

    @property
    def sentences(self) -> Sequence[str]:
        """What the verdict rests on, the most important first."""
        return ()

    @property
    def in_brief(self) -> Sequence[str]:
        """The sentences for a board, which name no metric, method or kind of model."""
        return self.sentences

    @property
    def measured_on(self) -> str:
        """The rows that the figures come from."""
        return counted(len(self.pair.test), "held-out row")

    @property
    def figures(self) -> TextTable | None:
        """The few figures that belong in a summary."""
        return None

    @property
    def cautions(self) -> Sequence[Caution]:
        """What would mislead if it went unsaid. Every summary asks for these, so they must be quick."""
        return ()

    @property
    def evidence(self) -> Sequence[Block]:
        """The charts and tables of its section in the report, and of its tab."""
        return ()

    def __repr__(self) -> str:
        return " ".join(filter(None, [self.question, self.verdict, *self.sentences]))

    def _by_model(self, corner: str, lines: Iterable[Iterable[str | Cell]], *more: str) -> TextTable:
        """A table with a column for each model."""
        models = (Cell(model.name, tone=model.role) for model in self.pair.labels)
        return TextTable.of([corner, *models, *more], lines)
