import gc
import weakref
from threading import Event

import numpy as np
import pandas as pd
import pytest

from upslope import progress
from upslope.data.table import Table
from upslope.errors import InputError
from upslope.experiment.cache_keys import identify
from upslope.serving import Abandoned, Cache, Jobs, Request, Sized

FIT, OTHER = Request(None, "fit", 1), Request(None, "fit", 2)


class Slow:
    """Work that reports progress until it is told to finish."""

    def __init__(self):
        self.calls, self.started, self.finish = 0, Event(), Event()

    def __call__(self):
        self.calls += 1
        self.started.set()
        while not self.finish.wait(0.002):
            progress.report(0.5, "Halfway")
        return "fitted"


@pytest.fixture
def jobs():
    return Jobs(cache_bytes=2**20, workers=2)


@pytest.fixture
def slow():
    work = Slow()
    yield work
    work.finish.set()


def test_identical_requests_share_one_run_and_then_its_result(jobs, slow):
    first, second = (jobs.want(FIT, slow, viewer, 60) for viewer in "ab")
    slow.finish.set()
    assert first.future.result(10).value == second.future.result(10).value == "fitted"
    assert jobs.want(FIT, slow, "c", 60).future.result(0).value == "fitted"
    assert slow.calls == 1


def test_a_newer_request_cancels_the_viewers_older_one(jobs, slow):
    old = jobs.want(FIT, slow, "a", 60)
    assert slow.started.wait(10)
    assert jobs.want(OTHER, lambda: "new", "a", 60).future.result(10).value == "new"
    assert isinstance(old.future.exception(10), Abandoned)


def test_work_goes_on_while_another_viewer_wants_it(jobs, slow):
    job = jobs.want(FIT, slow, "a", 60)
    jobs.want(FIT, slow, "b", 60)
    jobs.release("a")
    with pytest.raises(TimeoutError):
        job.future.result(0.1)
    slow.finish.set()
    assert job.future.result(10).value == "fitted"


def test_work_stops_when_its_viewer_has_gone_and_can_start_again(jobs, slow):
    assert isinstance(jobs.want(FIT, slow, "a", 0.02).future.exception(10), Abandoned)
    slow.finish.set()
    assert jobs.want(FIT, slow, "a", 60).future.result(10).value == "fitted"


def test_a_failure_reaches_the_viewer_and_is_not_kept(jobs):
    def refuse():
        raise InputError("No.")

    assert isinstance(jobs.want(FIT, refuse, "a", 60).future.exception(10), InputError)
    assert jobs.want(FIT, lambda: "fine", "a", 60).future.result(10).value == "fine"


def test_owners_share_nothing_and_can_be_forgotten(jobs):
    for owner in "ab":
        assert (
            jobs.want(FIT._replace(owner=owner), owner.upper, owner, 60).future.result(10).value
            == owner.upper()
        )
    jobs.forget("a")
    assert jobs.cache[FIT._replace(owner="b")].value == "B"
    with pytest.raises(KeyError):
        jobs.cache[FIT._replace(owner="a")]


def test_a_job_that_ends_after_its_owner_has_left_is_not_kept(jobs):
    work, request = Slow(), FIT._replace(owner="a")
    job = jobs.want(request, work, "a", 60)
    assert work.started.wait(10)
    jobs.forget("a")
    work.finish.set()
    assert job.future.result(10).value == "fitted"
    assert request not in jobs.cache


def test_the_cache_drops_the_least_recently_used_to_stay_within_its_bytes():
    cache = Cache(2**20)
    for key in "abc":
        cache[key] = Sized.of(np.zeros(40_000))
    assert len(cache["a"].value)
    cache["d"] = Sized.of({"nested": [np.zeros(40_000)]})
    cache["too large"] = Sized.of(np.zeros(200_000))
    assert 960_000 < cache.size <= 2**20
    assert all(key in cache for key in "acd")
    for key in ("b", "too large"):
        with pytest.raises(KeyError):
            cache[key]


def test_one_cell_of_a_large_table_changes_its_key():
    frame = pd.DataFrame({"x": np.arange(200_000.0)})
    edited = frame.copy()
    edited.iloc[123_457, 0] = 0
    assert identify(Table(frame, "t")) == identify(Table(frame.copy(), "t")) != identify(Table(edited, "t"))


def test_a_key_keeps_no_model_alive_and_matches_no_later_one():
    model = Slow()
    key, alive = identify((model, "x")), weakref.ref(model)
    assert key == identify([model, "x"])
    del model
    gc.collect()
    later = Slow()
    assert alive() is None
    assert key != identify((later, "x"))
