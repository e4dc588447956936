from tests.pages.files import small_start
from upslope.export.portable import sql


def test_a_databases_limit_takes_the_place_of_its_download(monkeypatch):
    monkeypatch.setitem(sql.LONGEST_QUERY, "bigquery", 1000)
    tab = small_start().go("share").use("tabs-share", "Model")
    assert "BigQuery takes 1,000" in tab.use("dialect", "BigQuery").text()
    assert "BigQuery takes" not in tab.use("dialect", "Spark").text()
