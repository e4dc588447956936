"""Small files of every kind that the dashboard takes, and a tab that has opened one."""

import numpy as np

from tests.experiment.own_models import homes, lightgbm_of
from tests.pages.tab import Tab
from upslope.experiment.file import experiment_to_text
from upslope.experiment.link import to_link
from upslope.experiment.opening import open_file, open_named


def month(seed):
    frame = homes(120, seed)
    rent = np.where(frame.age < 5, -9, frame["floor area"] * 9 + frame.age)
    return frame.assign(rent=rent, alley=["NA", "Paved", "Gravel"] * 40)


def _model(target, **options):
    return lightgbm_of(month(1), y=month(1)[target], **options).model_to_string().encode()


MARCH = month(1).to_csv(index=False).encode()
FILES = {
    "march.csv": MARCH,
    "april.csv": month(2).to_csv(index=False).encode(),
    "broken.csv": b"a,b\n1,2\n",
    "policy.csv": b"column,rule,turn,best\nage,valley,500,\nrent,up,,-7\n",
    "saved.json": experiment_to_text(open_file(MARCH, "march.csv")[0].edit(signs={"age": -1})).encode(),
    "price model.txt": _model("price"),
    "rent model.txt": _model("rent"),
    "unnamed model.txt": _model("price", named=False),
}


def upload(tab, name, box="Upload your own table"):
    return tab.use(box, (name, FILES[name]))


def small_start():
    """On the Data page, with March's homes and a forest."""
    tab = Tab(e=to_link(open_named("simulated")[0])).go("data")
    return upload(tab, "march.csv").use("model", ["Forest"])


def pinned_start():
    """On Explore, with that forest pinned, and another that has a sign but does not use the town."""
    tab = small_start().go("explore").use("history-menu").use("pin", "#1 Start").use("history-menu", False)
    changed = tab.experiment.edit(signs={"age": -1}, left_out=["town"])
    tab.viewer.workspace = tab.viewer.workspace.edited(changed)
    return tab.run_again()
