"""The real client against a loopback server. Each download starts a process, so each test asks much of it."""

import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.data.openml_server import fake_openml
from upslope import InputError, load_dataset, progress
from upslope.cli import main
from upslope.data import openml_download
from upslope.data.loading import SHIPPED, is_offline, load_table
from upslope.data.openml_download import Unreachable
from upslope.data.openml_worker import _explained


@pytest.fixture
def openml(tmp_path, monkeypatch):
    with fake_openml() as server:
        for name, value in server.environment(tmp_path).items():
            monkeypatch.setenv(name, value)
        server.offer(537, blocks(), "median_house_value")
        yield server


def blocks(rows=3000):
    names = "median_house_value median_income housing_median_age total_rooms total_bedrooms population"
    columns = [*names.split(), "households", "latitude", "longitude"]
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 200, (rows, 9)), columns=columns)
    return frame[columns[::-1]]


def test_california_downloads_with_progress_and_then_opens_offline(openml, tmp_path, capsys):
    heard = []
    with progress.watching(lambda done, label: heard.append((done, label))):
        dataset = load_dataset("california")

    source = blocks()
    assert dataset.features == (
        *("MedInc", "HouseAge", "AveRooms", "AveBedrms"),
        *("Population", "AveOccup", "Latitude", "Longitude"),
    )
    np.testing.assert_allclose(dataset.y, source.median_house_value / 100_000)
    np.testing.assert_allclose(dataset.X.AveOccup, source.population / source.households)
    assert any(label.startswith("Downloading") for _, label in heard)
    assert [done for done, _ in heard] == sorted(done for done, _ in heard)
    assert openml.requests == [
        "/api/v1/xml/data/537?api_key=secret",
        "/bucket/537.pq",
        "/files/537?api_key=secret",
    ]
    assert list((tmp_path / "client").rglob("dataset.arff"))

    openml.fault = "silent"
    main(["fetch", "california"])
    assert "3,000 rows, ready to use offline" in capsys.readouterr().out
    assert load_table("california").digest == dataset.table.digest
    assert len(openml.requests) == 3


def test_any_id_arrives_without_wrapping_bytes_or_false_orders(openml):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "row": np.arange(50),
            "outcome_code": pd.Categorical(random.choice(["good", "bad"], 50), ["good", "bad"]),
            "age": random.integers(0, 7, 50),
            "zipcode": pd.Categorical(random.choice([98001, 98002, 98003], 50)),
            "label": np.where(np.arange(50) < 5, np.nan, random.normal(size=50)),
        }
    )
    openml.offer(31, frame, "outcome_code", row_id_attribute="row")
    dataset = load_dataset(31)

    assert dataset.features == ("age", "zipcode", "label")
    assert (dataset.X.age - 7).max() < 0
    assert not dataset.X.zipcode.cat.ordered
    assert dataset.X.label.isna().sum() == 5
    assert dataset.classes == ("good", "bad")
    assert "'row'" in dataset.table.notes[0]
    assert (load_table("31").digest, load_table("31").title) == (dataset.table.digest, "houses (OpenML 31)")


def test_parquet_is_taken_where_it_can_be_read_and_gives_the_same_table_as_arff(openml):
    frame = blocks(40).assign(
        kind=pd.Categorical(["b", "NA"] * 20, ["b", "NA"], True), sold=[True, False] * 20
    )
    parquet = frame.astype({"households": "uint8"}).to_parquet()
    as_arff = frame.assign(sold=pd.Categorical(["TRUE", "FALSE"] * 20))
    openml.offer(1, b"", "kind", parquet, url=None)
    openml.offer(2, as_arff, "kind", parquet[:-200] + parquet[-8:])
    first, second = load_table(1), load_table(2)

    pd.testing.assert_frame_equal(first.frame, second.frame, check_categorical=False)
    assert first.frame.loc[1, ["kind", "sold"]].tolist() == ["NA", "False"]
    assert not first.frame.kind.cat.ordered
    files = [request for request in openml.requests if "/api/" not in request]
    assert files == ["/bucket/1.pq", "/bucket/2.pq", "/files/2?api_key=secret"]


def test_an_untidy_dataset_opens_with_the_right_roles_and_notes(openml):
    kinds = {"sold": 'DATE "dd/MM/yyyy"', "town": "{Zürich,Lyon} % where", "area": "STRING"}
    kinds |= dict.fromkeys(["a", "b", "leak", "late"], "NUMERIC")
    header = "".join(f"@ATTRIBUTE {name} {kind}\n" for name, kind in kinds.items())
    rows = "".join(
        f"01/{n % 12 + 1:02}/2024,{'Zürich' if n % 2 else 'Lyon'},'{n * 1.5 if n % 9 else ''}',"
        f"{n % 7},{n % 5},{n % 4},{n % 3} % row {n}\n"
        for n in range(60)
    )
    content = f"@RELATION t\n{header}@DATA\n{rows}".encode("latin-1")
    openml.offer(8, content, "a,b", status="deactivated", ignore_attribute='"leak","late"')
    dataset = load_dataset(8)

    assert (dataset.features, dataset.table.target) == (("sold", "town", "area"), "a")
    assert dataset.X.iloc[1].tolist() == [pd.Timestamp("2024-02-01"), "Zürich", 1.5]
    assert dataset.X.area.isna().sum() == 7
    assert "deactivated" in dataset.table.notes[0]
    assert "not 'b'" in dataset.table.notes[1]


def test_what_a_sparse_file_leaves_out_is_zero(openml):
    header = b"@RELATION t\n@ATTRIBUTE a NUMERIC\n@ATTRIBUTE b {off,on}\n@ATTRIBUTE y NUMERIC\n@DATA\n"
    openml.offer(9, header + b"{0 0.1,1 on}\n{2 1}\n", "y", format="Sparse_ARFF")
    assert load_table(9).frame.to_numpy().tolist() == [[0.1, "on", 0], [0, "off", 1]]


def test_refreshed_king_county_is_the_shipped_table_and_a_failed_refresh_keeps_it(openml):
    shipped = load_table("king_county")
    sales = pd.read_parquet(SHIPPED)
    sales["date"] = pd.to_datetime(sales.date).dt.strftime("%Y%m%dT000000")
    sales = sales.astype({"zipcode": "category", "waterfront": int})
    openml.offer(42092, sales, "price", row_id_attribute="id")
    assert openml.requests == []

    assert load_table("king_county", refresh=True).digest == shipped.digest
    openml.fault = "cut"
    with pytest.raises(Unreachable, match=r"was cut.*King County"):
        load_table("king_county", refresh=True)
    assert len(openml_download.read_cached(42092)) == 21_613


def test_files_cut_short_by_a_crash_are_downloaded_again(openml, tmp_path):
    whole = load_table("california")
    for path in (openml_download.cache_path(537), *(tmp_path / "client").rglob("dataset.arff")):
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:30])[:1000])
    assert load_table("california").digest == whole.digest


def test_a_full_disk_loses_neither_the_download_nor_the_next_start(openml, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    table = load_table("california")
    assert len(table.frame) == 3000
    assert "no space left" in table.notes[-1]
    assert not is_offline("california")
    assert list(openml_download.cache_path(537).parent.iterdir()) == []
    assert "the disk is full" in str(_explained(OSError(errno.ENOSPC, "No space left on device"), 537))


@pytest.mark.parametrize(
    ("fault", "source", "message"),
    [
        ("silent", 537, "sent nothing for 0.5 seconds"),
        ("garbled", 537, "arrived damaged"),
        ("html", 537, "answered with an error"),
        ("huge", 537, "larger than the limit of 200 MB"),
        ("stale key", 537, "does not accept your API key"),
        ("no file", 537, "its file is missing from the server"),
        (None, 404, "no dataset 404"),
        (None, 7, "limit of 500 columns"),
    ],
)
def test_a_failed_download_names_its_cause_and_keeps_nothing(openml, fault, source, message):
    openml.offer(7, pd.DataFrame(np.ones((2, 501))).add_prefix("x"), "x0")
    openml.fault = fault
    with pytest.raises(InputError, match=message) as raised:
        load_table(source, timeout=0.5 if fault == "silent" else 30)
    assert "secret" not in str(raised.value)
    assert not is_offline(source)


def test_a_download_can_be_cancelled_and_frees_its_turn(openml):
    def cancel(done, label):
        raise KeyboardInterrupt

    for _ in range(2):
        with pytest.raises(KeyboardInterrupt), progress.watching(cancel):
            load_table(537)
    assert not is_offline(537)


def test_settings_made_in_python_override_the_clients_file(openml, tmp_path):
    with fake_openml() as other:
        other.offer(537, blocks(40), "median_house_value")
        script = (
            f"import openml, upslope; openml.config.server = '{other.url}/api/v1/xml'\n"
            "print(len(upslope.load_dataset('california')))"
        )
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert (printed.strip(), openml.requests) == ("40", [])
    assert not is_offline("california")  # the other server's table is not passed off as this one's


def test_settings_made_in_python_count_where_the_clients_config_is_no_module(openml, monkeypatch):
    default = openml_download.cache_path(537)
    config = SimpleNamespace(server=f"{openml.url}/other")
    monkeypatch.setitem(sys.modules, "openml", SimpleNamespace(config=config))
    monkeypatch.delitem(sys.modules, "openml.config", raising=False)
    assert openml_download.cache_path(537) != default
    assert openml_download._loaded_config() is config


@pytest.mark.parametrize("source", ["califronia", "-5", 0, "../537", "http://example.invalid/1", "9" * 5000])
def test_what_is_neither_a_preset_nor_an_id_is_refused_without_a_request(openml, source):
    with pytest.raises(InputError, match="neither a preset nor an OpenML id"):
        load_table(source)
    assert openml.requests == []
