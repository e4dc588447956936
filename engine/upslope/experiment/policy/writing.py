"""An experiment's policy as a table."""

import pandas as pd

from upslope.data.columns.labels import ColumnLabel
from upslope.data.roles import FEATURE_ROLES, ColumnRole
from upslope.data.table import Table
from upslope.experiment.policy import cells
from upslope.experiment.policy.reading import HEADINGS
from upslope.experiment.settings import Experiment
from upslope.model.codes import Code

_ALWAYS = ("column", "rule", "turn", "reason", "codes", "order", "label", "unit")


def policy_table(experiment: Experiment, table: Table) -> pd.DataFrame:
    """A line for the target and for every feature, so that it also serves as a form to fill in."""
    roles = experiment.roles
    columns = [roles[roles.target], *(column for column in roles.columns if column.role in FEATURE_ROLES)]
    frame = pd.DataFrame(
        [dict.fromkeys(HEADINGS, "") | _row(experiment, table, column) for column in columns]
    )
    return frame[[heading for heading in HEADINGS if heading in _ALWAYS or (frame[heading] != "").any()]]


def _row(experiment: Experiment, table: Table, column: ColumnRole) -> dict[str, str]:
    name, positive = column.name, experiment.roles.positive
    sign, label = experiment.sign(name), experiment.labels.get(name, ColumnLabel())
    row = {"column": name, "missing": " | ".join(column.missing), "label": label.text, "unit": label.unit}
    if column.role == "target":
        return row | {"rule": cells.TARGET + f" = {positive}" * (positive is not None)}
    row |= {
        "codes": cells.write_codes(column.codes if column.role == "number" else ()),
        "order": cells.write_list(column.order if column.role == "ordered" else ()),
        "wording": experiment.reason_wording.get(name, ""),
    }
    if name in experiment.left_out:
        # The features that a user's model does not take are left out by that, and by no policy.
        return row | {"rule": "" if experiment.reference else cells.LEAVE_OUT}
    return row | {
        "rule": "" if column.role == "category" else sign.shape,
        "turn": cells.write_turn(sign.turn, table.quantity(name)),
        "reason": experiment.reasons.get(name, ""),
        "lowest": cells.write_codes([*map(Code, sign.lowest)]),
        "highest": cells.write_codes([*map(Code, sign.highest)]),
    }
