import numpy as np
import pandas as pd
import pytest

from upslope.data.table import Table
from upslope.experiment.cache import Sized
from upslope.experiment.room import MOST_TABS, MOST_TABS_EACH, WORKING_TABS_EACH, Full, Room

KB = 1000


def table(kilobytes):
    return Table(pd.DataFrame({"x": np.zeros(kilobytes * KB // 8)}), "t")


@pytest.fixture
def room():
    """Its tables may take 1,000 kB, of which a person's 500; results 1,000; and work 2,000."""
    return Room(4000 * KB)


def test_a_pile_of_tabs_stops_its_owner_and_nobody_else(room):
    seats = [room.enter(f"ann {number}", "ann") for number in range(MOST_TABS_EACH)]
    with pytest.raises(Full, match="Close one"):
        room.enter("one more", "ann")
    room.enter("bob", "bob")
    seats[0].closed = 1.0
    room.enter("one more", "ann")


def test_the_server_has_a_last_seat(room):
    for number in range(MOST_TABS):
        room.enter(str(number), number)
    with pytest.raises(Full, match="server is full"):
        room.enter("late", "late")
    room.leave("0")
    room.enter("late", "late")


def test_a_person_has_half_of_the_room_for_tables_and_a_dropped_table_gives_it_back(room):
    first, second, bob = room.enter("1", "ann"), room.enter("2", "ann"), room.enter("3", "bob")
    anns, bobs = table(300), table(450)
    room.keep_table(first, anns, None)
    with pytest.raises(Full, match="your share"):
        room.keep_table(second, table(300), None)
    with pytest.raises(Full, match="your share"):
        room.keep_file(second, 300 * KB, None)
    room.keep_table(bob, bobs, None)
    with pytest.raises(Full, match="no room"):
        room.keep_table(room.enter("4", "cy"), table(300), None)
    del anns
    room.keep_table(second, table(300), None)


def test_one_table_may_be_of_any_size_and_be_replaced_and_small_ones_still_get_in(room):
    ann, huge = room.enter("1", "ann"), table(3000)
    room.keep_table(ann, huge, None)
    room.keep_table(ann, table(3000), replaced=huge)
    room.keep_table(room.enter("2", "bob"), table(3), None)
    assert room.is_crowded()
    ann.closed = 1.0
    room.keep_table(room.enter("3", "cy"), table(400), None)


def test_a_person_works_in_a_few_tabs_at_once(room):
    *busy, waiting = [room.enter(str(number), "ann") for number in range(WORKING_TABS_EACH + 1)]
    assert all(room.take_turn(seat, KB) for seat in busy * 2)
    assert not room.take_turn(waiting, KB)
    assert room.take_turn(room.enter("bob", "bob"), KB)
    busy[0].turn_ends = 0.0
    assert room.take_turn(waiting, KB)


def test_large_tables_take_turns_and_small_ones_do_not_wait_for_them(room):
    ann, bob, cy = (room.enter(name, name) for name in ("ann", "bob", "cy"))
    assert room.take_turn(ann, 900 * KB)
    assert not room.take_turn(bob, 200 * KB)
    assert room.take_turn(cy, KB)


def test_the_longest_idle_tabs_lose_their_results_but_shared_ones_count_once(room):
    seats = [room.enter(str(number), number) for number in range(5)]
    for number, seat in enumerate(seats):
        seat.seen, seat.results[number] = number, Sized(object(), 400 * KB)
    seats[1].results = dict(seats[4].results)
    room.take_turn(seats[0], KB)
    room.trim_results(spared=seats[2])
    assert [bool(seat.results) for seat in seats] == [True, True, True, False, True]
    assert room.result(4) is seats[4].results[4]
    assert room.result(3) is None
