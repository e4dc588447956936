"""How saved work knows its file, and how it moves to another."""

import io
import json
from dataclasses import replace
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from upslope.cli import main
from upslope.data.reading import ReadOptions, read_file
from upslope.data.roles import ColumnRole
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment import uploads
from upslope.experiment.file import experiment_from_text, experiment_to_text
from upslope.experiment.link import from_link, read_linked, to_link
from upslope.experiment.opening import open_file, table_for
from upslope.experiment.pair import prepare
from upslope.experiment.uploads import transferred


def sales(days=28, grades=("C", "B", "A")):
    rows = pd.RangeIndex(60)
    return pd.DataFrame(
        {
            "sold": [f"{row % days + 1:02}/03/2024" for row in rows],
            "grade": [grades[row % len(grades)] for row in rows],
            "area": rows % 17 * 2.5,
            "price": rows % 17 * 10 + rows % 3,
        }
    )


def saved(frame):
    return frame.to_csv(index=False).encode()


@pytest.fixture
def march():
    experiment, _ = open_file(saved(sales()), "march.csv")
    roles = experiment.roles.replacing(ColumnRole("grade", "ordered", ("C", "B", "A")))
    return experiment.with_roles(roles).edit(signs={"grade": 1, "area": 1}, reasons={"area": "More room"})


def test_files_and_links_open_on_the_same_bytes_after_the_reader_has_changed(march, monkeypatch):
    text, sealed, data = experiment_to_text(march), from_link(to_link(march)), saved(sales())

    def fixed(data, name, options):
        assert (options.delimiter, options.header_row, options.date_order) == (",", 1, "day-first")
        reading = read_file(data, name, options)
        return replace(reading, frame=reading.frame.assign(area=reading.frame.area + 1))

    monkeypatch.setattr(uploads, "read_file", fixed)
    table = table_for(experiment_from_text(text), data)
    assert sealed.open(read_linked(sealed, data)) == experiment_from_text(text) == march
    opened = uploads.reopened(march, table)
    assert opened.source.digest == table.digest != march.source.digest
    assert opened.edit(source=march.source, notes=()) == march
    assert "numbers can differ" in opened.notes[0]


def test_a_link_opens_on_the_same_cells_in_other_bytes_but_not_on_another_reading(march):
    sealed = from_link(to_link(march))
    assert sealed.open(read_linked(sealed, saved(sales()).replace(b"\n", b"\r\n"))) == march
    assert march.source.file.sha256 not in sealed.model_dump_json()
    assert not sealed.fits(
        uploads.read_upload(saved(sales()), "march.csv", ReadOptions(text_columns=["sold"]))
    )


def test_settings_move_to_next_months_file(march):
    april = sales(days=12, grades=("C", "B", "A", "New")).assign(agent="Kim").iloc[:, ::-1]
    source, table = uploads.read_like(march.source, saved(april), "april.csv")
    moved = transferred(march, table, source)

    assert table.frame.sold[0] == pd.Timestamp("2024-03-01")  # Only March's file shows that the day is first.
    assert (moved.signs, moved.reasons, moved.source.name) == (march.signs, march.reasons, "april.csv")
    assert moved.roles["agent"].role == "ignored"
    assert prepare(moved, table).dataset.X.grade.isna().sum() == 15
    assert "'agent'" in moved.notes[1]
    assert "no place for 'New'" in moved.notes[2]
    with pytest.raises(InputError, match=r"need the column.s. 'area'"):
        transferred(march, replace(table, frame=table.frame.drop(columns="area")), source)


def test_the_command_line_moves_settings_only_when_asked(march, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("upslope.report.report_html", lambda pair, *_: repr(pair.experiment.signs.keys()))
    (tmp_path / "march.json").write_text(experiment_to_text(march))
    (tmp_path / "april.csv").write_bytes(saved(sales(days=12)))
    command = ["report", "march.json", "--data", "april.csv", "-o", "out.html"]
    with pytest.raises(SystemExit, match="--new-data"):
        main(command)
    main([*command, "--new-data"])
    assert "now apply to april.csv" in capsys.readouterr().out
    assert "['area', 'grade']" in (tmp_path / "out.html").read_text()


def spark_file():
    table = pa.table(
        {**sales()[["area", "price"]], "end": [datetime(9999, 12, 31), datetime(2020, 1, 1)] * 30}
    )
    pq.write_table(table, file := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "read_then"),
    [
        (saved(sales().assign(sold='="00501"')), lambda data: pd.read_csv(io.BytesIO(data))),
        (spark_file(), lambda data: pq.read_table(io.BytesIO(data)).to_pandas().astype({"end": "M8[us]"})),
        (saved(sales().assign(sold="Zürich")), lambda data: sales().assign(sold="Zu\u0308rich")),
    ],
    ids=["guards", "INT96", "accents"],
)
def test_version_1_opens_on_a_file_that_is_read_better_today(data, read_then):
    experiment, today = open_file(data, "old")
    fields = json.loads(experiment_to_text(experiment)) | {"version": 1}
    source = fields["experiment"]["source"]
    del source["file"]
    source["digest"] = Table(read_then(data), "old").digest
    assert source["digest"] != today.digest
    assert table_for(experiment_from_text(json.dumps(fields)), data).digest == source["digest"]


def test_a_files_index_is_no_feature():
    experiment, _ = open_file(sales().set_index("grade").to_parquet(), "indexed.parquet")
    assert experiment.features == ("sold", "area")
