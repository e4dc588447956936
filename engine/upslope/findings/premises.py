"""What does every verdict take for granted? Leaks, copies, guesses, and what reading the table left out."""

from collections.abc import Iterable, Iterator

from upslope.data.copies import MANY
from upslope.data.leakage import Giveaway, find_giveaways
from upslope.experiment.case import copied_rows
from upslope.experiment.cautions import Caution, CautionKind
from upslope.experiment.pin import set_aside_note
from upslope.experiment.review.predictions import needs_the_model
from upslope.explain.words import counted, percent, refusals
from upslope.findings.finding import Finding


class Premises(Finding):
    """It has no verdict of its own. Its cautions qualify those of all the other findings."""

    name = "premises"
    question = "What do the verdicts take for granted?"

    @property
    def measured_on(self) -> str:
        return counted(len(self.pair.train), "training row")

    @property
    def cautions(self) -> list[Caution]:
        pair, dataset = self.pair, self.pair.dataset
        giveaways = self.call(find_giveaways, pair.train.unlabelled)
        # A note that names the test file only says where the held-out rows are.
        test_file = pair.experiment.test_file
        reading = (note for note in dataset.table.notes if not (test_file and test_file.name in note))
        return [
            *(self._leak(each) for each in giveaways),
            *(Caution("duplicates", (), text) for text in self._copies()),
            *pair.experiment.cautions,
            *(Caution("unchecked", tuple(names), text) for names, text in refusals(pair.experiment)),
            *self._of_notes("assumed", pair.on_trial.reference.form_.notes),
            *self._unchecked_predictions(),
            *self._of_notes("unchecked", filter(None, [set_aside_note(pair.experiment)])),
            *self._of_notes("dropped", dataset.notes),
            *self._of_notes("reading", reading),
        ]

    def _leak(self, found: Giveaway) -> Caution:
        text = found.sentence
        if found.feature not in self.pair.experiment.features:
            text = f"Only the pinned model uses {found.feature!r}, which may flatter its scores. {text}"
        return Caution("leak", (found.feature,), text)

    def _unchecked_predictions(self) -> Iterator[Caution]:
        if name := self.pair.experiment.predictions:
            instead = "So no rule is checked for it, and those are shown for an unconstrained model of ours."
            yield Caution("unchecked", (name,), f"{needs_the_model(name)} {instead}")

    def _copies(self) -> Iterator[str]:
        dataset, test = self.pair.dataset, self.pair.test
        if seen := len(copied_rows(self.pair, self.call)):
            yield (
                f"Copies of training rows make up {seen:,} of the {len(test):,} held-out rows "
                f"({percent(seen / len(test))}). They flatter a model that memorises, so the scores and the "
                "cost of the rules can mislead. Remove them, or hold out other rows."
            )
        elif (copies := dataset.n_copies) >= MANY * len(dataset):
            yield (
                f"Copies of other rows make up {copies:,} of the {len(dataset):,} rows. No copy of a "
                "training row is held out, but a row counts once for each of its copies. Remove them if they "
                "are there by mistake."
            )

    def _of_notes(self, kind: CautionKind, notes: Iterable[str]) -> list[Caution]:
        return [Caution.of(kind, note, self.pair.dataset.table.frame.columns) for note in notes]
