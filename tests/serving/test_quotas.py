import numpy as np
import pandas as pd
import pytest

from upslope.data.table import Table
from upslope.serving import MOST_TABS, MOST_TABS_EACH, WORKING_TABS_EACH, Full, Quotas, Sized

KB = 1000


def table(kilobytes):
    return Table(pd.DataFrame({"x": np.zeros(kilobytes * KB // 8)}), "t")


@pytest.fixture
def quotas():
    """Its tables may take 1,000 kB, of which a person's 500; results 1,000; and work 2,000."""
    return Quotas(4000 * KB)


def test_a_pile_of_tabs_stops_its_owner_and_nobody_else(quotas):
    usages = [quotas.enter(f"ann {number}", "ann") for number in range(MOST_TABS_EACH)]
    with pytest.raises(Full, match="Close one"):
        quotas.enter("one more", "ann")
    quotas.enter("bob", "bob")
    usages[0].closed = 1.0
    quotas.enter("one more", "ann")


def test_the_server_has_a_last_seat(quotas):
    for number in range(MOST_TABS):
        quotas.enter(str(number), number)
    with pytest.raises(Full, match="server is full"):
        quotas.enter("late", "late")
    quotas.leave("0")
    quotas.enter("late", "late")


def test_a_person_has_half_of_the_room_for_tables_and_a_dropped_table_gives_it_back(quotas):
    first, second, bob = quotas.enter("1", "ann"), quotas.enter("2", "ann"), quotas.enter("3", "bob")
    anns, bobs = table(300), table(450)
    quotas.keep_table(first, anns, None)
    with pytest.raises(Full, match="your share"):
        quotas.keep_table(second, table(300), None)
    with pytest.raises(Full, match="your share"):
        quotas.keep_file(second, 300 * KB, None)
    quotas.keep_table(bob, bobs, None)
    with pytest.raises(Full, match="no room"):
        quotas.keep_table(quotas.enter("4", "cy"), table(300), None)
    del anns
    quotas.keep_table(second, table(300), None)


def test_one_table_may_be_of_any_size_and_be_replaced_and_small_ones_still_get_in(quotas):
    ann, huge = quotas.enter("1", "ann"), table(3000)
    quotas.keep_table(ann, huge, None)
    quotas.keep_table(ann, table(3000), replaced=huge)
    quotas.keep_table(quotas.enter("2", "bob"), table(3), None)
    assert quotas.is_crowded()
    ann.closed = 1.0
    quotas.keep_table(quotas.enter("3", "cy"), table(400), None)


def test_a_person_works_in_a_few_tabs_at_once(quotas):
    *busy, waiting = [quotas.enter(str(number), "ann") for number in range(WORKING_TABS_EACH + 1)]
    assert all(quotas.take_turn(usage, KB) for usage in busy * 2)
    assert not quotas.take_turn(waiting, KB)
    assert quotas.take_turn(quotas.enter("bob", "bob"), KB)
    busy[0].turn_ends = 0.0
    assert quotas.take_turn(waiting, KB)


def test_large_tables_take_turns_and_small_ones_do_not_wait_for_them(quotas):
    ann, bob, cy = (quotas.enter(name, name) for name in ("ann", "bob", "cy"))
    assert quotas.take_turn(ann, 900 * KB)
    assert not quotas.take_turn(bob, 200 * KB)
    assert quotas.take_turn(cy, KB)


def test_the_longest_idle_tabs_lose_their_results_but_shared_ones_count_once(quotas):
    usages = [quotas.enter(str(number), number) for number in range(5)]
    for number, usage in enumerate(usages):
        usage.seen, usage.results[number] = number, Sized(object(), 400 * KB)
    usages[1].results = dict(usages[4].results)
    quotas.take_turn(usages[0], KB)
    quotas.trim_results(spared=usages[2])
    assert [bool(usage.results) for usage in usages] == [True, True, True, False, True]
    assert quotas.result(4) is usages[4].results[4]
    assert quotas.result(3) is None
