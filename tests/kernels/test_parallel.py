import time

import pytest

from upslope.kernels.parallel import feed_results


def test_results_are_used_in_order_however_they_finish():
    used = []
    feed_results(lambda task: time.sleep(0.01 * (task % 3 == 0)) or task, range(9), used.append, None)
    assert used == list(range(9))


def test_nothing_after_a_failed_task_is_used():
    used = []
    with pytest.raises(ZeroDivisionError):
        feed_results(lambda task: 6 // task, [3, 2, 0, 1], used.append, None)
    assert used == [2, 3]
