"""Recognition that lags behind the tracker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from oddsight.live.frame_backlog import FrameBacklog


def test_a_slow_network_holds_up_the_tracker_only_past_the_limit_and_loses_no_frame():
    may_end, has_begun = threading.Event(), threading.Event()

    def analyse(tracked):
        has_begun.set()
        assert may_end.wait(60)
        return [1 / (5 - tracked.t)]

    with ThreadPoolExecutor(2) as pool:
        backlog = FrameBacklog(SimpleNamespace(analyse=analyse), pool)
        for t in (0, 1):
            backlog.add(SimpleNamespace(t=t))
        assert has_begun.wait(60) and backlog.take() == []
        threading.Timer(0.05, may_end.set).start()
        backlog.add(SimpleNamespace(t=3))
        assert may_end.is_set()
        backlog.finish()
        assert backlog.take() == [1 / 5, 1 / 4, 1 / 2]
        backlog.add(SimpleNamespace(t=5))
        backlog.finish()
        with pytest.raises(ZeroDivisionError):
            backlog.take()
