"""`teach`, on clips of the real person who either walks or topples."""

import json
import shutil

import cv2
import numpy as np
import polars as pl
import pytest
import safetensors.torch
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import film

import oddsight
from oddsight.analysers import crops
from oddsight.analysers.actions.taught import backbones, networks, views
from oddsight.analysers.actions.taught.model import corrected
from oddsight.analysers.actions.taught.motion_features import MotionFeatures
from oddsight.analysers.actions.taught.settings import teaching
from oddsight.analysers.frames import TrackedFrame
from oddsight.core.frame import Frame
from oddsight.core.scene import People
from oddsight.networks.recognisers import Encoders

SMALL = {"size_px": 64, "frames": 4, "steps": 30, "crop": "motion", "augment": 0}


def doing(street, name, x, count=20):
    if name == "walking":
        return [street.with_fallen((x + 5 * step, 450), 0) for step in range(count)]
    return [street.with_fallen((x, 450), 70 + 25 * np.sin(step)) for step in range(count)]


@pytest.fixture(scope="module")
def examples(street, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for name in ("walking", "Rolling About"):
        for x in (260, 380, 500, 440):
            film(folder / name / f"{x}.mp4", doing(street, name, x))
    return folder


@pytest.mark.long
def test_a_taught_action_raises_an_event_beside_a_normality_model(examples, street, walk, tmp_path, cli):
    result = cli("teach", examples, "-o", tmp_path / "taught")
    assert '"accuracy": 1.0' in result.output and "no class is normal" in result.output
    video = film(tmp_path / "new.mp4", doing(street, "walking", 200, 30) + doing(street, "rolling", 350, 50))
    models = [tmp_path / "taught", oddsight.learn(walk, tmp_path / "normal")]
    with pytest.raises(oddsight.InputError, match="name the normal ones"):
        oddsight.scan(video, model=models)
    events = oddsight.scan(
        video, tmp_path / "out", model=models, settings={"normal": "walking"}, explain="saliency"
    ).events
    (finding,) = {
        one["end"]: one for event in events for one in event.findings if one["kind"] == "rolling-about"
    }.values()
    assert finding["end"] > 4
    rows = oddsight.recognize(video, model=tmp_path / "taught", per="sequence")
    assert rows["label"].gather([0, -1]).to_list() == ["walking", "rolling-about"]
    assert rows.select(pl.sum_horizontal("walking", "rolling-about")).to_series().to_list() == pytest.approx(
        [1] * len(rows)
    )


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("cgru", {"binary": True, "augment": 1}),
        pytest.param("cgru", {"motion_features": False, "crop": "scene"}, marks=pytest.mark.long),
        pytest.param("cgru", {"temporal": "lstm", "crop": "person", "input": "masked"}, marks=pytest.mark.long),
        pytest.param("cgru", {"temporal": "convlstm", "input": "dino", "sampling": "video"}, marks=pytest.mark.long),
        ("c3d", {"width": 8, "steps": 80, "input": "difference"}),
        pytest.param("ircsn", {}, marks=pytest.mark.long),
        pytest.param("tpn", {"width": 32}, marks=pytest.mark.long),
    ],
)
def test_each_network_learns_and_still_knows_once_converted(examples, tmp_path, method, settings):
    oddsight.teach(examples, tmp_path / "model", method=method, settings=SMALL | {"normal": "walking"} | settings)
    clips = [examples / "walking/260.mp4", examples / "Rolling About/260.mp4"]
    labels = oddsight.recognize(clips, tmp_path / "out.csv", model=tmp_path / "model", explain="activation")["label"]
    assert labels.to_list() == (["normal", "abnormal"] if "binary" in settings else ["walking", "rolling-about"])
    assert list((tmp_path / "out-why").glob("*.mp4"))


def test_motion_features_tell_a_flicker_from_its_frames_unless_they_learned_from_stills():
    one, other = torch.rand(2, 1, 1, 3, 4, 4, generator=(seeded := torch.Generator().manual_seed(0)))
    flicker, switch = torch.cat([one, other, one, other], dim=1), torch.cat([one, one, other, other], dim=1)
    clips = torch.rand(8, 8, 3, 4, 4, generator=seeded)
    for learned, differ in ((clips, True), (clips[:, :1].expand_as(clips), False)):
        features = MotionFeatures(3)
        features(learned)
        features.eval()
        assert torch.allclose(features(flicker).mean(dim=1), features(switch).mean(dim=1), atol=1e-4) != differ


def test_vgg19_and_kinetics_checkpoints_load_by_their_own_names(tmp_path):
    weights = timm.create_model("vgg19", num_classes=0).features.state_dict(prefix="features.")
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "vgg19"}))
    network = networks.untaught("cgru", teaching("cgru", {"backbone": str(tmp_path)}), 2)[0]
    assert network(torch.zeros(2, 64, 64, 3)).shape == (2,)
    assert torch.equal(network.backbone.late[-3].weight, weights["features.34.weight"])
    shapes = {
        "ircsn": ("backbone.layer2.0.conv2.0.conv.weight", (128, 1, 3, 3, 3)),
        "tpn": ("neck.spatial_modulation.spatial_modulation.0.0.conv.weight", (2048, 1024, 1, 3, 3)),
    }
    for method, (name, shape) in shapes.items():
        settings = teaching(method, {"weights": str(tmp_path / "k400.pth")})
        stored = networks.VideoResNet("resnet50", settings, 400, method == "tpn").state_dict()
        torch.save({"state_dict": stored}, settings.weights)
        network = networks.untaught(method, settings, 2)[0]
        assert stored[name].shape == shape and torch.equal(network.state_dict()[name], stored[name])
        assert {key.split(".")[0] for key, one in network.named_parameters() if one.requires_grad} == {"classifier"}
        assert network(torch.zeros(8, 64, 64, 3)).shape == (2,)


@pytest.mark.long
def test_yolo_boxes_tune_the_detector(street, tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data.yaml").write_text("names: ['Parcel']")
    for index, picture in enumerate(street.frames[:10]):
        x, y, picture = 80 + 57 * index, 150 + 170 * (index % 3), picture.copy()
        cv2.rectangle(picture, (x - 40, y - 30), (x + 40, y + 30), (200, 0, 220), -1)
        cv2.imwrite(tmp_path / f"images/{index}.jpg", picture)
        (tmp_path / f"labels/{index}.txt").write_text(f"0 {x / 768} {y / 576} {80 / 768} {60 / 576}\r\n\n")
    taught = oddsight.teach(tmp_path, tmp_path / "model", method="owlvit", settings={"steps": 60, "size_px": 384})
    assert (taught.classes, taught.metrics["recall"]) == (["parcel"], 1)
    oddsight.recognize(tmp_path / "images", model=taught.folder, boxes=tmp_path / "boxes-found.csv")
    assert oddsight.evaluate(tmp_path / "boxes-found.csv", tmp_path)["f1"] > 0.8
    (tmp_path / "labels/3.txt").write_text("0 384 200 80 60")
    with pytest.raises(oddsight.InputError, match=r"3\.txt: line 1"):
        oddsight.teach(tmp_path, tmp_path / "model", method="owlvit")


def test_a_matched_box_that_fits_badly_is_a_bad_box(tmp_path):
    (tmp_path / "true.csv").write_text("Image;CX;CY;W;H\nfire/a.jpg;0,5;0,5;0,2;0,2\nfire/b.jpg;0,5;0,5;0,2;0,2\n")
    rows = [
        "x/fire/a.jpg,fire,0.5,0.5,0.2,0.2",
        "x/fire/b.jpg,fire,0.6,0.5,0.2,0.2",
        "x/normal/a.jpg,fire,0.5,0.5,0.2,0.2",
    ]
    (tmp_path / "found.csv").write_text("\n".join(["file,label,cx,cy,w,h", *rows]))
    metrics = oddsight.evaluate(tmp_path / "found.csv", tmp_path / "true.csv")
    assert [metrics[name] for name in ("true_positives", "bad_boxes", "false_positives")] == [2, 1, 1]


@pytest.mark.parametrize(
    ("clips", "junk", "named"),
    [(0, 0, "waving: this class has no"), (1, 0, "waving: this class has one"), (1, 1, "junk.mp4")],
)
def test_a_bad_class_folder_is_named(examples, tmp_path, cli, clips, junk, named):
    (folder := shutil.copytree(examples, tmp_path / "examples") / "waving").mkdir()
    for _ in range(clips):
        shutil.copy(examples / "walking/260.mp4", folder)
    for _ in range(junk):
        (folder / "junk.mp4").write_text("junk")
    result = cli("teach", folder.parent, "-o", tmp_path / "model")
    assert (result.exit_code, named in result.output, (tmp_path / "model").exists()) == (2, True, False)


@given(st.floats(0, 600), st.sampled_from(["window", "overlap", "video", "dynamic-window"]))
def test_every_sampling_covers_the_clip(duration_s, sampling):
    stretches, reached_s = sorted(views.stretches(duration_s, teaching("cgru", {"sampling": sampling}))), 0
    for start_s, end_s in stretches:
        assert start_s <= reached_s + 0.51 and end_s <= duration_s + 1e-6
        reached_s = max(reached_s, end_s)
    assert reached_s > duration_s - 0.51


@pytest.mark.parametrize(
    ("form", "background", "inside", "outside"),
    [
        ("masked", True, True, False),
        ("boxes", True, True, True),
        ("skeletons", False, False, False),
        ("flow", True, False, False),
    ],
)
def test_what_each_input_keeps_of_the_picture(form, background, inside, outside):
    person = People(np.ones(1), np.array([[10, 10, 50, 90.0]]), np.linspace((12, 12), (14, 80), 17)[None])
    window = [TrackedFrame(Frame.of_picture(np.full((100, 100, 3), 77, np.uint8)), person)]
    rgb = views.shown(
        window,
        crops.whole((100, 100)),
        teaching("cgru", {"input": form, "background": background, "size_px": 100}),
        Encoders(),
    )
    assert [rgb[0, 50, x, 0] == 77 for x in (35, 80)] == [inside, outside]
    assert rgb.any()


@pytest.mark.parametrize(
    ("mode", "said", "flame", "label"),
    [
        ("miss-nothing", 2, 0.9, 1),
        ("miss-nothing", 0, 0.9, 0),
        ("miss-nothing", 1, 0, 1),
        ("few-false-alarms", 1, 0.1, 2),
        ("few-false-alarms", 2, 0.9, 2),
    ],
)
def test_the_correction_rules(mode, said, flame, label):
    chances = corrected(0.05 + 0.85 * np.eye(3)[said], ["fight", "fire", "normal"], ["normal"], {"fire": flame}, mode)
    assert (chances.argmax(), chances.sum()) == (label, pytest.approx(1))


@pytest.mark.parametrize("frames", [1, 2, 3, 4])
@pytest.mark.parametrize("kernel", [(3, 3, 3), (3, 1, 1)])
def test_gradients_in_bfloat16_are_those_in_float32(kernel, frames):
    torch.manual_seed(0)
    unit, maps = backbones.ConvNormRelu(32, 32, kernel, norm=False, relu=False), torch.randn(8, 32, frames, 8, 8)
    (exact,) = torch.autograd.grad(unit(maps).square().mean(), unit.conv.weight)
    with torch.autocast("cpu", torch.bfloat16):
        loss = unit(maps).float().square().mean()
    (rough,) = torch.autograd.grad(loss, unit.conv.weight)
    assert (rough - exact).norm() < 0.02 * exact.norm()
