"""The page changes the site file, and every comment stays where it was."""

import copy
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oddsight.core.errors import Outdated
from oddsight.formats.site_file import parse_site
from oddsight.formats.toml_edits import with_value
from oddsight.geometry import camera_fit
from oddsight.live.camera_setup import CameraForm, camera_edit, stream_of
from oddsight.live.drawings import drawing_of, redrawing
from oddsight.store.secrets import store_secrets

TABLES = """# A shop.
timezone = "Europe/Rome"   # local

# Over the till
[cameras.till]
source = "a.mp4"  # for now

# The insurer asks for this one
[cameras.till.zones.safe]
kind = "restricted"   # at all hours
polygon = [
  [10, 10],   # the hinge
  [90, 10],   # the handle
  [90, 90],
]

# For the head count
[cameras.till.lines.door]
points = [[1, 2], [3, 4]]  # the sill

# Change the secret each spring
[[webhooks]]
url = "http://127.0.0.1/a"
secret = "k"
"""
DOTTED = """cameras.till.source = "a.mp4"  # for now
# The insurer asks for this one
cameras.till.zones.safe.polygon = [[10, 10], [90, 10], [90, 90]]  # the hinge
cameras.till.zones.safe.kind = "restricted"
webhooks = [{ url = "http://127.0.0.1/a", secret = "k" }]  # each spring
"""
INLINE = """[cameras]  # all of them
till = { source = "a.mp4", zones = { safe = { polygon = [[10, 10], [90, 10], [90, 90]] } } }  # for now
"""
NEW = {"kind": "area", "polygon": [[0, 0], [5, 0], [5, 5]]}


def redrawn(text, change):
    drawing = drawing_of(tomllib.loads(text), "till")
    change(drawing)
    edited = redrawing("till", drawing["version"], drawing)(text)
    assert drawing_of(tomllib.loads(edited), "till") | {"version": drawing["version"]} == drawing
    return edited


def drag(drawing):
    drawing["zones"]["safe"]["polygon"][1] = [95, 12]


def rename(drawing):
    drawing["zones"]["the safe"] = drawing["zones"].pop("safe")


def test_a_drag_and_a_new_name_change_nothing_else():
    assert redrawn(TABLES, drag) == TABLES.replace("[90, 10]", "[95, 12]")
    both = redrawn(TABLES, lambda drawing: (drag(drawing), rename(drawing)))
    assert both == TABLES.replace("[90, 10]", "[95, 12]").replace("zones.safe", 'zones."the safe"')


def test_a_new_shape_parts_no_comment_from_its_table_and_a_deleted_one_takes_none_along():
    added = redrawn(TABLES, lambda drawing: drawing["zones"].update(new=NEW))
    assert all(paragraph in added for paragraph in TABLES.split("\n\n"))
    deleted = redrawn(TABLES, lambda drawing: drawing["lines"].clear())
    assert deleted == TABLES.replace("[cameras.till.lines.door]\npoints = [[1, 2], [3, 4]]  # the sill\n", "")


@pytest.mark.parametrize("text", [DOTTED, INLINE], ids=["dotted", "inline"])
@pytest.mark.parametrize("change", [drag, rename, lambda drawing: drawing["zones"].update(new=NEW)])
def test_every_style_of_toml_can_be_edited(text, change):
    edited = redrawn(text, change)
    assert [line.partition("#")[2] for line in edited.splitlines() if "#" in line] == [
        line.partition("#")[2] for line in text.splitlines() if "#" in line
    ]


def test_only_a_change_of_the_same_drawing_is_a_conflict():
    version = drawing_of(tomllib.loads(TABLES), "till")["version"]
    assert "new" in redrawing("till", version, {"zones": {"new": NEW}})(TABLES.replace("Rome", "Oslo"))
    for camera, text in (("till", TABLES.replace("[1, 2]", "[1, 3]")), ("other", TABLES)):
        with pytest.raises(Outdated):
            redrawing(camera, version, {"zones": {}})(text)


def pruned(value):
    if isinstance(value, dict):
        return {key: kept for key, inner in value.items() if (kept := pruned(inner)) not in (None, {}, [])}
    return value


NAMES = st.sampled_from(["till", "safe", "a.b", 'x"]\n#'])
EDITS = st.one_of(
    st.tuples(st.tuples(st.just("cameras"), NAMES), st.sampled_from([None, {"source": "b"}])),
    st.tuples(
        st.tuples(st.just("cameras"), NAMES, st.sampled_from(["source", "record"])), st.none() | st.text(max_size=4)
    ),
    st.tuples(st.tuples(st.just("cameras"), NAMES, st.just("zones"), NAMES), st.sampled_from([None, NEW])),
    st.tuples(
        st.tuples(st.just("cameras"), NAMES, st.just("ground"), st.just("image")), st.sampled_from([None, [[1, 2.5]]])
    ),
    st.tuples(st.just(("mqtt",)), st.sampled_from([None, {"host": "h"}, {"host": "i", "port": 1}])),
)


@settings(max_examples=200)
@given(st.sampled_from([TABLES, DOTTED, INLINE, ""]), st.lists(EDITS, max_size=6), st.integers(0, 2))
def test_any_edits_give_just_the_values_that_were_asked_for(text, edits, hooks):
    expected, notes = tomllib.loads(text), [line for line in text.splitlines() if line.startswith("#")]
    for path, value in edits:
        parent = expected
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = copy.deepcopy(value)
        expected, text = pruned(expected), with_value(text, path, value)
    for number in range(hooks):
        text = with_value(text, ("webhooks", len(expected.setdefault("webhooks", []))), {"url": str(number)})
        expected["webhooks"].append({"url": str(number)})
    if hooks == 2:
        text = with_value(text, ("webhooks", 0), None)
        del expected["webhooks"][0]
    assert pruned(tomllib.loads(text)) == expected
    assert [line for line in text.splitlines() if line.startswith("#")] == notes


@given(st.floats(2.5, 10), st.floats(0.3, 1.3), st.floats(0, 3), st.floats(500, 1500), st.sampled_from([1, 2, 3]))
def test_a_real_floor_is_plausible_and_a_missing_decimal_point_is_not(height_m, tilt_rad, turn_rad, focal_px, point):
    sin, cos = np.sin(tilt_rad), np.cos(tilt_rad)
    world = np.array([[0, 0], [3.5, 0], [3.5, 2.5], [0, 2.5]])
    turn = np.array([[np.cos(turn_rad), np.sin(turn_rad)], [-np.sin(turn_rad), np.cos(turn_rad)]])
    across, ahead = ((world - world.mean(axis=0)) @ turn + (0, 2 + height_m / np.tan(tilt_rad))).T
    image = focal_px * np.column_stack([across, height_m * cos - ahead * sin]) / (ahead * cos + height_m * sin)[:, None]
    image += (640, 360)
    camera_fit.require_plausible(image, world, (1280, 720))
    world[point, world[point].argmax()] *= 10
    with pytest.raises(ValueError, match=r"stretched|do not match|collinear|above the floor"):
        camera_fit.require_plausible(image, world, (1280, 720))


@pytest.mark.parametrize(
    ("path", "is_secret"),
    [
        ("/Streaming/Channels/102", False),
        ("/h264Preview_01_sub", False),
        ("/cam/realmonitor?channel=1&subtype=1", False),
        ("/kBCncnfNOsSzkrgM", True),
        ("/user=admin&password=hush&channel=1.sdp", True),
        ("/video.cgi?user=admin&pwd=${HOME}", True),
    ],
)
def test_a_path_that_may_hold_a_secret_stays_out_of_the_site_file_and_the_page(tmp_path, path, is_secret):
    address, empty = f"rtsp://cam:554{path}", parse_site("", tmp_path / "site.toml")
    edit, secrets = camera_edit(CameraForm(name="a", address=address), empty)
    store_secrets(site := parse_site(text := edit(""), empty.path), secrets)
    shown = CameraForm.of(site, "a")
    assert (path in text, path in shown.address) == (not is_secret, not is_secret)
    assert stream_of(shown, site).address == address
