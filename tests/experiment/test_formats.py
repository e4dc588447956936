"""The experiment file and the link. What is in samples/ was saved by a release, and must never be edited."""

import base64
import json
import zlib
from pathlib import Path

import pytest

from upslope.data.roles import ColumnRole
from upslope.errors import InputError
from upslope.experiment import file
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, read_linked, to_link
from upslope.experiment.opening import open_file, open_named, table_for
from upslope.experiment.pair import fit_pair
from upslope.experiment.uploads import read_upload

SAMPLES = Path(__file__).with_name("samples")


def as_link(content):
    return base64.urlsafe_b64encode(zlib.compress(content.encode())).decode()


def unpacked(link):
    return zlib.decompress(base64.urlsafe_b64decode(link + "==")).decode()


@pytest.fixture(scope="module")
def houses():
    return open_named("king_county")[0].edit(reasons={"grade": "Qualité ≥ “good”"})


@pytest.fixture(scope="module")
def clinics(awkward_csv):
    experiment, table = open_file(awkward_csv, "clinics.csv")
    roles = experiment.roles.replacing(ColumnRole("clinic", "ordered", ("Secret South", "Secret North")))
    signs = dict.fromkeys(roles.features, 1)
    return experiment.with_roles(roles).edit(signs=signs, reasons={"clinic": "Secret audit"}), table


def test_king_county_opens_with_boosting_but_what_was_saved_keeps_its_forest(houses):
    assert houses.model == "boosting"
    saved = json.loads(experiment_to_text(houses.edit(model="forest")))
    assert from_link(as_link(json.dumps(saved))).model == "forest"
    del saved["experiment"]["model"]
    assert experiment_from_text(json.dumps(saved)).model == "forest"


def test_an_experiment_survives_its_file_and_its_link(houses, clinics):
    experiment, table = clinics
    assert experiment_from_text(experiment_to_text(houses).encode()) == from_link(to_link(houses)) == houses
    assert experiment_from_text(experiment_to_text(experiment)) == experiment
    assert from_link(to_link(experiment)).open(table) == experiment


def test_a_link_to_an_upload_shows_no_value_column_or_digest(clinics):
    experiment, table = clinics
    visible = unpacked(to_link(experiment))
    assert "clinics.csv" in visible
    assert not any(secret in visible for secret in ("Secret", "rate, %", table.digest[:16]))
    with pytest.raises(zlib.error):
        zlib.decompress(base64.urlsafe_b64decode(json.loads(visible)["sealed"]["content"] + "==")[16:])


def test_a_link_to_an_upload_opens_with_no_other_table(clinics, awkward_csv):
    other = read_upload(awkward_csv.replace(b"North", b"South", 1), "clinics.csv")
    with pytest.raises(InputError, match="not the table"):
        from_link(to_link(clinics[0])).open(other)


@pytest.mark.parametrize("change", [lambda text: "", lambda text: text[:-8], lambda text: text[::-1]])
def test_a_link_to_an_upload_cannot_be_altered(clinics, change):
    experiment, table = clinics
    sealed = from_link(to_link(experiment))
    with pytest.raises(InputError, match="damaged"):
        sealed.edit(content=change(sealed.content)).open(table)


def test_a_preset_opens_under_any_spelling_of_its_name():
    assert open_named("King County")[0] == open_named("king_county")[0]


def test_a_link_cut_or_mistyped_anywhere_is_refused(houses):
    link = to_link(houses)
    for place in range(0, len(link) - 2, 7):
        mistyped = link[:place] + ("A" if link[place] != "A" else "B") + link[place + 1 :]
        for damaged in (link[:place], mistyped, link[:place] + "é"):
            with pytest.raises(InputError, match="damaged"):
                from_link(damaged)


@pytest.mark.parametrize("opener", [experiment_from_text, lambda text: from_link(as_link(text))])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: text.replace("Qualité", r"\ud800"), "damaged"),
        (lambda text: "[1, 2]", "not an Upslope experiment"),
        (lambda text: text.replace('"version": 3', '"version": 4'), "newer Upslope"),
        (lambda text: text + " " * 2**22, "too large"),
        (lambda text: text.replace('"n_estimators": 100', '"n_estimators": 100000'), "n_estimators"),
        (lambda text: text.replace('"king_county"', '"../table.csv"'), "no preset"),
        (lambda text: text.replace('"experiment": {', '"other": {'), "cannot be used"),
    ],
)
def test_bad_content_gets_a_message_that_names_the_cause(houses, opener, change, message):
    with pytest.raises(InputError, match=message):
        opener(change(experiment_to_text(houses)))


def test_a_migration_changes_fields_and_leaves_a_note_that_is_not_saved(monkeypatch):
    def step(experiment):
        experiment["holdout"]["seed"] += 5
        return ["The seed moved."]

    monkeypatch.setattr(file, "_STEPS", (step,))
    text = (SAMPLES / "version-1.upslope.json").read_text()
    opened = experiment_from_text(text)
    assert opened.holdout.seed == json.loads(text)["experiment"]["holdout"]["seed"] + 5
    assert opened.notes == ("The seed moved.",)
    assert experiment_from_text(experiment_to_text(opened)) == opened.edit(notes=())
    with pytest.raises(InputError, match="damaged"):
        experiment_from_text(text.replace('"holdout"', '"other"'))


def test_version_1_still_opens():
    saved = experiment_from_text((SAMPLES / "version-1.upslope.json").read_bytes())
    assert from_link((SAMPLES / "version-1.link").read_text().strip()) == saved
    assert (saved.model, saved.boosting.n_estimators, saved.left_out) == ("boosting", 200, ("zipcode",))
    assert (saved.signs["bedrooms"], saved.reasons["bedrooms"]) == (-1, "Smaller rooms sell for less")
    assert len(table_for(saved).frame) == 21_613


def test_version_1_of_a_link_to_an_upload_still_opens():
    sealed = from_link((SAMPLES / "version-1-upload.link").read_text().strip())
    saved = sealed.open(read_upload((SAMPLES / "loans.csv").read_bytes(), sealed.name, sealed.options))
    assert saved.signs == {"income": -1, "rating": 1}
    assert saved.roles["rating"].order == ("good", "fair", "poor")


def test_version_2_still_opens():
    saved = experiment_from_text((SAMPLES / "version-2-upload.upslope.json").read_bytes())
    table = table_for(saved, (SAMPLES / "loans.csv").read_bytes())
    assert from_link((SAMPLES / "version-2-upload.link").read_text().strip()).open(table) == saved
    assert (saved.sign("income").turn, saved.rank("income", -9)) == (60, "worst")
    assert (saved.title, saved.quantity(table, "income").label) == ("Loans in 2026", "Yearly income")
    assert saved.boosting.tune and saved.reason_wording == {"income": "Income is unusual"}
    review = from_link((SAMPLES / "version-2-review.link").read_text().strip())
    assert fit_pair(review, table_for(review)).reference_label.name == "LightGBM"


def test_version_3_still_opens():
    saved = experiment_from_text((SAMPLES / "version-3-upload.upslope.json").read_bytes())
    table = table_for(saved, (SAMPLES / "loans.csv").read_bytes())
    assert from_link((SAMPLES / "version-3-upload.link").read_text().strip()).open(table) == saved
    assert (saved.model, saved.row_name, saved.protected) == ("smooth", "loans", {"rating": ()})
    assert saved.sign("income").plain == {"sign": -1, "shape": "convex"}
    assert (saved.pinned.model, saved.pinned.signs["income"].plain) == ("boosting", -1)
    houses = from_link((SAMPLES / "version-3.link").read_text().strip())
    assert (houses.model, houses.smooth.trees, houses.decision.cutoff) == ("smooth", True, 500_000)


@pytest.mark.parametrize("name", ["padded", "commas"])
def test_what_was_saved_on_a_file_that_was_misread_then_still_opens(name):
    saved = SAMPLES / "misread" / name
    data = saved.with_suffix(".csv").read_bytes()
    experiment = experiment_from_text(saved.with_suffix(".upslope.json").read_text())
    assert read_upload(data, f"{name}.csv").digest != experiment.source.digest
    assert "misread" in table_for(experiment, data).notes[0]
    sealed = from_link(saved.with_suffix(".link").read_text().strip())
    assert sealed.open(read_linked(sealed, data)) == experiment
    with pytest.raises(InputError, match="not the table"):
        read_linked(sealed, data.replace(b"7", b"8", 1))
