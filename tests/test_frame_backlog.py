"""Recognition that lags behind the tracker."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from oddsight.live.frame_backlog import FrameBacklog
from oddsight.live.settings import LIVE


@pytest.fixture
def held():
    """A backlog whose first frame is being analysed, and the event that lets that end."""
    may_end, has_begun = threading.Event(), threading.Event()

    def analyse(tracked):
        has_begun.set()
        assert may_end.wait(60)
        return [(1 / (9 - tracked.t), tracked.is_late)]

    with ThreadPoolExecutor(2) as pool:
        (backlog := FrameBacklog(SimpleNamespace(analyse=analyse), pool)).add(SimpleNamespace(is_late=False, t=0))
        assert has_begun.wait(60)
        yield backlog, may_end


def test_behind_a_slow_network_frames_become_late_and_none_is_lost(held):
    backlog, may_end = held
    for t in (1, 4, 5):
        backlog.add(SimpleNamespace(is_late=False, t=t))
    assert backlog.take() == []
    may_end.set()
    backlog.finish()
    assert backlog.take() == [(1 / 9, False), (1 / 8, True), (1 / 5, False), (1 / 4, False)]
    backlog.add(SimpleNamespace(is_late=False, t=9))
    backlog.finish()
    with pytest.raises(ZeroDivisionError):
        backlog.take()


def test_the_tracker_waits_only_once_the_backlog_is_full(held):
    backlog, may_end = held
    for _ in range(LIVE.most_backlog_frames):
        backlog.add(SimpleNamespace(is_late=False, t=1))
    threading.Timer(0.05, may_end.set).start()
    backlog.add(SimpleNamespace(is_late=False, t=1))
    assert may_end.is_set()
