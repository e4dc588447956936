"""What does every verdict take for granted? Leaks, guesses, and what was left out in reading the table."""

from collections.abc import Iterable

from upslope.data.leakage import find_giveaways
from upslope.experiment.settings import Caution, CautionKind
from upslope.explain.words import counted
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
            *(Caution("leak", (each.feature,), each.sentence) for each in giveaways),
            *pair.experiment.cautions,
            *self._of_notes("assumed", pair.reference.form_.notes),
            *self._of_notes("dropped", dataset.notes),
            *self._of_notes("reading", reading),
        ]

    def _of_notes(self, kind: CautionKind, notes: Iterable[str]) -> list[Caution]:
        return [Caution.of(kind, note, self.pair.dataset.table.frame.columns) for note in notes]
