"""What a command does when something goes wrong."""

import http.server
import json
import os
import re
import signal
import threading

import polars as pl
import pytest
from scenes import crowd, film, saved
from servers import until

import oddsight


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_bad_files_get_a_line_each_and_the_others_are_written(walk, walk_tracks, tmp_path, cli):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "words.mp4").write_text("no pictures")
    bad = [tmp_path / name for name in ("gone.mp4", "empty.mp4", "words.mp4")]
    result = cli("scan", *bad, walk, "-o", tmp_path / "out")
    assert result.exit_code == 2
    assert re.findall(r"(?m)^error: (.*?): ", result.stderr) == list(map(str, bad))
    assert len(pl.read_parquet(tmp_path / "out/frames.parquet")) == 60


def test_a_warm_scan_opens_no_socket_and_imports_no_pytorch(street, walk_tracks, tmp_path, process):
    watch = (
        "import atexit, sys\n"
        "sys.addaudithook(lambda event, facts: event.startswith('socket.') and print('NETWORK', event, facts))\n"
        "atexit.register(lambda: print('PyTorch:', 'torch' in sys.modules))"
    )
    run = process("scan", film(tmp_path / "a.mp4", street.frames[:15]), "-o", tmp_path / "out", before=watch)
    printed, _ = run.communicate()
    assert run.returncode == 0 and "NETWORK" not in printed and "PyTorch: False" in printed
    assert len(pl.read_parquet(tmp_path / "out/tracks.parquet")) > 10


def test_a_full_disk_leaves_the_earlier_result(tmp_path, process):
    oddsight.scan(saved(tmp_path / "small.parquet", crowd(2)), tmp_path / "out")
    earlier = contents(tmp_path / "out")
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    run = process("scan", saved(tmp_path / "large.parquet", crowd()), "-o", tmp_path / "out", before=limit)
    _, complaint = run.communicate()
    assert run.returncode == 1 and "Traceback" not in complaint and "too large" in complaint
    assert contents(tmp_path / "out") == earlier


def test_ctrl_c_leaves_the_earlier_result(walk, walk_tracks, tmp_path, process):
    oddsight.scan(walk, tmp_path / "out")
    earlier = contents(tmp_path / "out")
    stall = "import time, oddsight.report.scan_page as page; page.write_page = lambda *_, **__: time.sleep(999)"
    run = process("scan", saved(tmp_path / "other.parquet", crowd(10)), "-o", tmp_path / "out", before=stall)
    until(lambda: list(tmp_path.glob("out/.unfinished-*/new/report-media/*.jpg")))
    run.send_signal(signal.SIGINT)
    assert "Earlier results are untouched" in run.communicate()[1]
    assert contents(tmp_path / "out") == earlier


def test_a_failed_download_says_what_to_do(walk, tmp_path, process):
    hub = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "no_proxy": "*"}
    run = process("track", walk, "-o", tmp_path / "t.csv", "--detector", "some/detector", env=env)
    _, complaint = run.communicate()
    hub.shutdown()
    assert run.returncode == 1 and "hf download some/detector" in complaint and "Traceback" not in complaint


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    tracks = saved(tmp_path / "a.parquet", crowd(5))
    model = oddsight.learn(tracks, tmp_path / "model")
    facts = json.loads((model / "model.json").read_text())
    for change, cause in (({"format_version": 99}, "newer Oddsight"), ({"cameras": 3}, "damaged")):
        (model / "model.json").write_text(json.dumps(facts | change))
        with pytest.raises(oddsight.InputError, match=cause):
            oddsight.scan(tracks, model=model)


def test_the_output_never_replaces_an_input(tmp_path, cli):
    path = saved(tmp_path / "a.parquet", crowd(2))
    assert "would replace an input" in cli("track", path, "-o", path).stderr


def test_nothing_is_said_at_the_exit_after_pytorch_was_used(process):
    assert process("--version", before="import torch._dynamo").communicate()[1] == ""
