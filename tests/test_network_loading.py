"""A process loads each network once, however many calls it serves."""

import gc
import json
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scenes import film

import oddsight
from oddsight.formats.video import Video
from oddsight.networks import runtime


@pytest.fixture
def loads(monkeypatch):
    """Stands in for the slow loading, and lists the names that were loaded."""
    names = []

    def load(network):
        names.append(network.name)
        return runtime.Loaded({}, json.loads((Path(network.name) / "config.json").read_text()))

    monkeypatch.setattr(runtime.Pretrained, "_load", load)
    return names


def model_in(folder, **facts):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(facts))
    return runtime.Pretrained(str(folder), "recipes:any")


@pytest.mark.long
def test_later_calls_compile_nothing(street, tmp_path, monkeypatch):
    compiled, compile_model = [], runtime._compiled
    monkeypatch.setattr(runtime, "_compiled", lambda *arguments: compiled.append(1) or compile_model(*arguments))
    runtime._shared_slot.cache_clear()

    def call_each_verb(folder):
        """Each gets a new file, which the cache of tracks cannot answer for."""
        videos = [film(folder / f"{index}.mp4", street.frames[:15]) for index in range(4)]
        oddsight.scan(videos[0], folder / "result")
        oddsight.track(videos[1])
        oddsight.flows(videos[2], folder / "flows")
        oddsight.recognize(videos[3])

    call_each_verb(tmp_path / "first")
    assert compiled
    compiled.clear()
    call_each_verb(tmp_path / "second")
    assert not compiled


def test_threads_and_cluster_jobs_share_one_load(tmp_path, loads):
    sent = pickle.dumps(model_in(tmp_path, version=1))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: pickle.loads(sent).loaded, range(8)))
    assert len(loads) == 1 and all(result is results[0] for result in results)


def test_a_changed_model_is_loaded_again(tmp_path, loads):
    assert model_in(tmp_path, version=1).loaded.facts == {"version": 1}
    assert model_in(tmp_path, version=22).loaded.facts == {"version": 22}


def test_unused_networks_do_not_pile_up(tmp_path, loads):
    kept = [weakref.ref(model_in(tmp_path / str(index)).loaded) for index in range(3 * runtime._KEPT_NETWORKS)]
    assert sum(reference() is not None for reference in kept) == runtime._KEPT_NETWORKS


def test_a_dropped_network_is_freed_without_the_garbage_collector():
    import openvino
    from openvino import opset13

    parameter = opset13.parameter([2], np.float32)
    network = runtime.runner(openvino.Model([opset13.relu(parameter)], [parameter]), "relu")
    assert network(np.array([-1, 1], np.float32))[0].tolist() == [0, 1]
    reference = weakref.ref(network)
    gc.disable()
    try:
        del network
        assert reference() is None
    finally:
        gc.enable()


def test_a_closed_video_is_freed_without_the_garbage_collector(walk):
    gc.disable()
    try:
        with Video(walk) as video:
            reference = weakref.ref(video)
        del video
        assert reference() is None
    finally:
        gc.enable()
