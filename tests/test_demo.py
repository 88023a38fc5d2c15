import re
from pathlib import Path

import pytest

import oddsight

ROOT = Path(__file__).parents[1]


@pytest.mark.long
@pytest.mark.usefixtures("networks")
def test_the_demo_ends_with_events_in_metres():
    result = oddsight.scan(ROOT / "build/vtest.avi", site=ROOT / "examples/sample-site.toml", recognition=False)
    assert {(event.kind, event.zone) for event in result.events} >= {
        ("zone-entry", "lawn"),
        ("line-crossing", "car-park-road"),
    }
    crossing = next(event for event in result.events if event.kind == "line-crossing")
    assert 3 <= int(re.search(r"going in, at (\d+) km/h", crossing.reason)[1]) <= 8
    assert "estimated" not in result.tracks["ground_source"]
