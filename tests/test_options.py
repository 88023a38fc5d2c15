"""Every option of every command takes effect on every kind of input, or is refused."""

import os
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import cv2
import polars as pl
import pytest
import typer
from polars.testing import assert_frame_equal
from scenes import crowd, film, saved, walker
from test_recorders import frames_in
from typer.testing import CliRunner

import oddsight
from oddsight.cli.commands import app

STORED = Path(__file__).with_name("stored")
START = datetime(2026, 3, 1, 10, tzinfo=UTC)
INPUTS = {
    "video": "door_20260301_100000.mp4",
    "frames": "pictures --fps 10",
    "dated": "dated.csv",
    "undated": "undated.parquet",
    "mot": "mot.txt --fps 10",
    "store": "store/site.toml",
}
CHANGES, REFUSED, HOLDS = "changes the result", "refused", "is true of the result without it too"


def by_input(usual, **others):
    return dict.fromkeys(INPUTS, usual) | others


READING = {
    "--site site.toml": by_input(CHANGES, store=REFUSED),
    "--camera other": by_input(CHANGES, store=REFUSED),
    "--cluster nonsense://x:1": by_input(REFUSED),
    "--since 2026-03-01T10:00:01": by_input(REFUSED, video=CHANGES, dated=CHANGES, store=HOLDS),
    "--until 2026-03-01T10:00:02": by_input(REFUSED, video=CHANGES, dated=CHANGES),
    "--detector missing.onnx": by_input(REFUSED),
    "--pose missing.tflite": by_input(REFUSED),
    "--no-pose": by_input(HOLDS, video=CHANGES, frames=CHANGES, undated=CHANGES, store=HOLDS),
    "--device cuda": by_input(REFUSED),
    "--columns track=other": by_input(REFUSED, dated=CHANGES, undated=CHANGES),
    "--fps 5": by_input(REFUSED, frames=CHANGES, mot=CHANGES),
    "--time-format %Y%d%m_%H%M%S": by_input(REFUSED, video=CHANGES),
    "--timezone Asia/Tokyo": by_input(HOLDS, video=CHANGES, dated=CHANGES),
}
"""These go through one path in every command, so `track` tries them on each kind of input, and the others on one."""
READERS = {
    "scan": "scan {} -o out --no-recognition",
    "flows": "flows {} -o out",
    "learn": "learn {} -o out",
    "forecast": f"forecast {{}} -o out.parquet --model {STORED}/1/dcmu",
    "compare": "compare {} -o out.csv --labels labels.csv --scores scores.csv",
    "track": "track {} -o out.parquet",
}
SCAN, SCAN_VIDEO, LEARN = "scan undated.parquet -o out", f"scan {INPUTS['video']} -o out", "learn dated.csv -o out"
COMPARE = "compare dated.csv -o out.csv --labels labels.csv"
RECOGNIZE, TAUGHT = "recognize fire.png -o out.csv", f"--model {STORED}/0.2/xclip"
CALIBRATE, TEACH = "calibrate fire.png -o out.png --site cameras.toml", "teach classes -o out"
OWN = [
    (SCAN, f"--model {STORED}/1/density", CHANGES),
    (SCAN, TAUGHT, REFUSED),
    (SCAN, "--alerts-per-day 0.000000000001", CHANGES),
    (SCAN, "--causal", CHANGES),
    (SCAN_VIDEO, "--privacy skeleton", CHANGES),
    (SCAN, "--no-recognition", HOLDS),
    ("scan fire.mp4 -o out", "--no-recognition", CHANGES),
    (SCAN, "--explain activation", REFUSED),
    (f"{SCAN_VIDEO} --no-recognition", "--explain activation", REFUSED),
    (f"{SCAN} --model {STORED}/1/density", "--method pace:Pace", REFUSED),
    (SCAN, "--set branch=pose", REFUSED),
    (f"{SCAN} --model {STORED}/1/tsgad", "--set branch=pose", CHANGES),
    (f"{SCAN} --model {STORED}/1/tsgad", "--set size=paper", REFUSED),
    (f"{SCAN} --model {STORED}/1/tsgad", "--set effort=2", REFUSED),
    (f"{SCAN} --model {STORED}/1/dcmu", "--set effort=2", REFUSED),
    (f"{SCAN} --model {STORED}/1/track-vae", "--set scaler=standard", REFUSED),
    (f"{SCAN} --camera c", "--attributes cameras.csv", CHANGES),
    (SCAN, "--weather weather.csv", REFUSED),
    ("scan dated.csv -o out", "--weather weather.csv", CHANGES),
    ("flows dated.csv -o out", "--routes 3", CHANGES),
    (f"flows {INPUTS['video']} -o out", "--privacy skeleton", CHANGES),
    (f"track {INPUTS['video']} -o out.csv", "--causal", CHANGES),
    ("track dated.csv -o out.csv", "--causal", HOLDS),
    ("track dated.csv -o out.csv", "--fps 10", HOLDS),
    (f"track {INPUTS['video']} -o out.csv --no-pose", "--pose other.tflite", REFUSED),
    ("track dated.csv -o out.csv --camera a", "--camera b", REFUSED),
    ("track dated.csv -o out.csv --columns track=other", "--columns camera=label", CHANGES),
    ("forecast dated.csv -o out.parquet", f"--model {STORED}/1/density", REFUSED),
    (LEARN, "--method track-vae", CHANGES),
    (LEARN, "--set latent=3", REFUSED),
    (LEARN, "--seed 1", CHANGES),
    (LEARN, f"--model {STORED}/1/density", CHANGES),
    (f"{LEARN} --model {STORED}/1/density", "--seed 1", CHANGES),
    (LEARN, "--validation dated.csv", REFUSED),
    (LEARN, "--validation-labels labels.csv", REFUSED),
    (f"{LEARN} --method tsgad", "--validation dated.csv", REFUSED),
    (f"{LEARN} --method dcmu --validation dated.csv", "--validation-labels labels.csv", REFUSED),
    (f"{COMPARE} --scores scores.csv", "--train dated.csv", REFUSED),
    (f"{COMPARE} --scores scores.csv", "--seeds 2", REFUSED),
    (f"{COMPARE} --scores scores.csv", "--causal", CHANGES),
    (f"{COMPARE} --train dated.csv --method density", "--seeds 1", CHANGES),
    (f"{COMPARE} --train dated.csv --method density --seeds 1", "--scores scores.csv", CHANGES),
    (f"{COMPARE} --scores scores.csv", "--method density", REFUSED),
    ("compare dated.csv --scores scores.csv", "--labels mot.txt", REFUSED),
    ("evaluate scores.csv labels.csv", "--false-alerts-per-hour 9", CHANGES),
    ("evaluate scores.csv labels.csv", "--ignore-smaller 2", REFUSED),
    ("evaluate scores.csv labels.csv", "--plot out.svg", REFUSED),
    ("evaluate scores.csv labels.csv", "--columns anomalous=late", CHANGES),
    ("evaluate scores.csv labels.csv", "--time-format %Y%m%d", REFUSED),
    ("evaluate scores.csv labels.csv", "--timezone Asia/Tokyo", HOLDS),
    ("evaluate untimed.csv labels.csv --fps 10", "--fps 5", CHANGES),
    ("evaluate mot.txt mot.txt", "--ignore-smaller 2", CHANGES),
    ("evaluate mot.txt mot.txt", "--false-alerts-per-hour 9", REFUSED),
    ("evaluate named.csv named.csv", "--fps 5", REFUSED),
    (RECOGNIZE, TAUGHT, CHANGES),
    (RECOGNIZE, "--site cameras.toml", CHANGES),
    (f"{RECOGNIZE} {TAUGHT}", "--site cameras.toml", REFUSED),
    (RECOGNIZE, "--per sequence", CHANGES),
    (RECOGNIZE, "--boxes out-boxes.csv", CHANGES),
    ("recognize fire.mp4 -o out.csv", "--boxes out-boxes.csv", REFUSED),
    (RECOGNIZE, "--explain filters", CHANGES),
    (RECOGNIZE, "--set normal=fire", REFUSED),
    *((RECOGNIZE, option, REFUSED) for option in ("--detector missing.onnx", "--pose missing.tflite", "--device cuda")),
    (RECOGNIZE, "--no-pose", HOLDS),
    *((TEACH, option, REFUSED) for option in ("--detector missing.onnx", "--pose missing.tflite", "--device cuda")),
    *((TEACH, option, REFUSED) for option in ("--set steps=9", "--set temporal=lstm", "--method owlvit")),
    (TEACH, "--set crop=scene", CHANGES),
    (TEACH, "--seed 1", CHANGES),
    (TEACH, "--no-pose", HOLDS),
    (f"{CALIBRATE} --camera a", "--camera b", REFUSED),
    (CALIBRATE, "--camera c", REFUSED),
    (f"calibrate {INPUTS['video']} -o out.png", "--camera a", REFUSED),
    ("calibrate fire.png -o out.png", "--site site.toml", REFUSED),
    *(
        (f"{CALIBRATE} --camera a", option, HOLDS if option.startswith(("--no-pose", "--timezone")) else REFUSED)
        for option in READING
        if not option.startswith(("--site", "--camera"))
    ),
    ("watch stream.toml", "--speed 2", REFUSED),
    *(("watch stream.toml", option, REFUSED) for option in ("--port 99999", "--device cuda")),
    *(("watch stream.toml", f"--{name} nonsense", REFUSED) for name in ("tls-cert", "tls-key", "trusted-proxy")),
    *(("watch stream.toml", option, REFUSED) for option in ("--detector missing.onnx", "--pose missing.tflite")),
    ("user stream.toml ann", "--role nobody", REFUSED),
    ("models", "--fetch dated.csv", REFUSED),
]
ELSEWHERE = {
    *(
        f"search --{name}"
        for name in ("like", "camera", "label", "zone", "colour", "direction", "since", "until", "limit")
    ),
    *(f"review --{name}" for name in ("port", "host", "tls-cert", "tls-key", "trusted-proxy")),
    *(f"export --{name}" for name in ("since", "until", "camera", "keep")),
    "watch --host",
    "watch --no-pose",
    "watch --recognition",
}
"""They need cameras or stored footage, as in test_live.py, test_playback.py, test_export.py and test_search.py."""


@pytest.fixture(scope="module")
def run(street, tmp_path_factory):
    """Gives a command's exit status, and what it printed and wrote."""
    folder, known = tmp_path_factory.mktemp("options"), {}
    film(folder / INPUTS["video"], street.frames[:30])
    film(folder / "fire.mp4", [street.with_flames(seed) for seed in range(20)])
    frames_in(folder / "pictures", street.frames[:30])
    frames_in(folder / "classes/normal", street.frames[:3])
    frames_in(folder / "classes/fire", map(street.with_flames, range(3)))
    cv2.imwrite(str(folder / "fire.png"), street.with_flames(0))
    rows = crowd(30, posed=True).vstack(walker(99, 9, (30, 320), (300, 0), 2, posed=True))
    rows = rows.with_columns(other=2 * pl.col("track") + (pl.col("frame") % 200 < 100))
    saved(folder / "undated.parquet", rows)
    saved(folder / "dated.csv", rows.drop("pose", "t").with_columns(time=START.timestamp() + rows["t"]))
    oddsight.track(folder / "undated.parquet", folder / "mot.txt")
    frames = pl.DataFrame({"frame": range(600)})
    saved(folder / "labels.csv", frames.with_columns(anomalous=pl.col("frame") % 90 > 70, late=frames["frame"] // 300))
    saved(folder / "scores.csv", frames.with_columns(t=pl.col("frame") / 10, score=(pl.col("frame") + 50) % 97))
    saved(folder / "untimed.csv", frames.with_columns(score=pl.col("frame") % 90))
    (folder / "store").mkdir()
    shutil.copy(STORED / "0.2/store.db", folder / "store")
    ground = "ground.image = [[0, 570], [760, 570], [600, 200], [100, 200]]\n"
    ground += "ground.world = [[0, 0], [9, 0], [9, 20], [0, 20]]"
    for name, text in {
        "store/site.toml": 'watch.state = "."',
        "site.toml": '[cameras.c.zones.left]\nkind = "ignore"\npolygon = [[0, 0], [400, 0], [400, 570], [0, 570]]',
        "cameras.toml": f'phrases = ["a ladder"]\n[cameras.a]\n{ground}\n[cameras.b]\n{ground}',
        "stream.toml": 'cameras.a.source = "rtsp://127.0.0.1:9/none"',
        "cameras.csv": "camera,road\nc,lane\n",
        "weather.csv": "date,rain\n2026-03-01,yes\n",
        "named.csv": "file,label\na.mp4,fire\n",
    }.items():
        (folder / name).write_text(text)

    def outcome(line):
        if line not in known:
            for old in folder.glob("out*"):
                shutil.rmtree(old) if old.is_dir() else old.unlink()
            with pytest.MonkeyPatch.context() as patch:
                patch.chdir(folder)
                patch.setattr("torch.cuda.is_available", lambda: False)
                result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
            files = (path for path in sorted(folder.rglob("*")) if path.relative_to(folder).parts[0].startswith("out"))
            written = [
                path.read_bytes() for path in files if path.suffix in (".csv", ".jpg", ".json") and path.name[0] != "."
            ]
            if line.startswith(("teach", "recognize")):  # X-CLIP's features vary in their last digits from run to run.
                written = [re.sub(rb'(?<=\.\d)\d+|"\w{64}"', b"", content) for content in written]
            tables = [pl.read_parquet(path).write_json() for path in sorted(folder.glob("out*.parquet"))]
            tables += [pl.read_parquet(path).write_json() for path in sorted(folder.glob("out/*.parquet"))]
            known[line] = (
                result.exit_code,
                (result.stdout * line.startswith("evaluate"), written, tables),
                result.stderr,
            )
        return known[line]

    return outcome


def check(run, command, option, expected):
    without_fps = command.replace("--fps 10", "") if option.startswith("--fps") else command
    status, result, complaint = run(f"{without_fps} {option}")
    if expected == REFUSED:
        assert status == 2 and result == ("", [], [])
    else:
        assert (status, run(command)[0]) == (0, 0), complaint
        assert (result != run(command)[1]) == (expected == CHANGES)


@pytest.mark.parametrize("kind", INPUTS)
@pytest.mark.parametrize("option", READING)
def test_reading_options_on_each_kind_of_input(run, option, kind):
    check(run, READERS["track"].format(INPUTS[kind]), option, READING[option][kind])


@pytest.mark.parametrize("command", [name for name in READERS if name != "track"])
@pytest.mark.parametrize("option", READING)
def test_reading_options_in_each_command(run, option, command):
    expected = READING[option]["dated"]
    # Scores from outside belong to frames, whatever the tracks in those are. A model holds no ids.
    if command == "compare" and option.startswith(("--site", "--camera", "--columns", "--timezone")):
        expected = HOLDS
    if (command, option) == ("compare", "--fps 5"):  # The labels have frames and no times.
        expected = HOLDS
    if (command, option) == ("forecast", "--timezone Asia/Tokyo"):
        expected = HOLDS
    check(run, READERS[command].format(INPUTS["dated"]), option, expected)


@pytest.mark.parametrize(("command", "option", "expected"), OWN, ids=lambda text: text.replace(os.fspath(STORED), ""))
def test_each_commands_own_options(run, command, option, expected):
    check(run, command, option, expected)


def test_the_tables_above_leave_no_option_out():
    tried = {f"{command.split()[0]} {option.split()[0]}" for command, option, _ in OWN}
    tried |= {f"{command} {option.split()[0]}" for command in READERS for option in READING}
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            spellings = {f"{name} {spelling}" for spelling in option.opts + option.secondary_opts}
            if option.param_type_name == "option" and option.name != "output":
                assert spellings & (tried | ELSEWHERE), spellings


@pytest.mark.parametrize(
    "call",
    [
        lambda: oddsight.evaluate("a", "b", site="site.toml"),
        lambda: oddsight.recognize("a", since="2026-03-01"),
        lambda: oddsight.teach("a", "b", camera="c"),
        lambda: oddsight.scan("a", routes=3),
    ],
)
def test_python_refuses_another_verbs_option(call):
    with pytest.raises(TypeError, match="unknown option"):
        call()


def test_one_day_of_a_week_is_that_days_count(tmp_path):
    day_s = pl.col("t") + 86_400 * (pl.col("track") % 7)
    week = crowd(21).drop("frame").with_columns(time=START.timestamp() + day_s).drop("t")
    (tmp_path / "site.toml").write_text("[cameras.c.lines.door]\npoints = [[300, 0], [300, 500]]")
    flows = oddsight.flows(week, site=tmp_path / "site.toml", since="2026-03-07", until="2026-03-08")
    assert flows.tables["lines"].select(pl.col("in") + pl.col("out")).item() == 3
    with pytest.raises(oddsight.InputError, match="nothing from 2027-01-01"):
        oddsight.flows(week, since="2027-01-01")


@pytest.mark.long
def test_a_window_cuts_joined_videos_and_spares_those_outside(street, tmp_path, monkeypatch):
    for second in (0, 3, 6):
        film(tmp_path / f"v/door_20260301_10000{second}.mp4", street.frames[10 * second : 10 * second + 30])
    whole = oddsight.track(tmp_path / "v")
    later = film(tmp_path / "v/door_20260302_100000.mp4", street.frames[:9])
    monkeypatch.setattr(
        "oddsight.pipeline.video_jobs.track_video", lambda *_, **__: pytest.fail(f"{later} was tracked")
    )
    window = {"since": "2026-03-01T10:00:02", "until": "2026-03-01T10:00:07"}
    result = oddsight.scan(tmp_path / "v", tmp_path / "out", recognition=False, **window)
    wanted = whole.filter(pl.col("time").dt.second().is_between(2, 6))
    key = ["clip", "track", "frame", "t", "time", "x1"]
    assert_frame_equal(result.tracks.select(key), wanted.select(key), check_row_order=False)
    assert result.frames["frame"].to_list() == [*range(20, 30), *range(30), *range(10)]
    assert_frame_equal(oddsight.scan(tmp_path / "out").frames.drop("score"), result.frames.drop("score"))
