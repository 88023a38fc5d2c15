"""Chooses and loads the detector that the user named."""

import ast
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from oddsight.core.errors import SettingError
from oddsight.core.frame import LABELS, Detections, DetectorView, Size
from oddsight.geometry import boxes
from oddsight.networks import catalogue, outputs, runtime
from oddsight.networks.detr import DetrView

DEFAULT_DETECTOR = catalogue.DETECTOR.name


class Detector:
    """A hub name, a transformers folder or a YOLO ONNX file. Nothing is loaded until a view is opened."""

    def __init__(self, name: str | Path = DEFAULT_DETECTOR, device: str = "cpu") -> None:
        self.name = str(name)
        self._is_onnx = self.name.lower().endswith(".onnx")
        if self._is_onnx and not Path(name).is_file():
            raise SettingError(f"{name}: no such detector file")
        self.network = runtime.Pretrained(self.name, "oddsight.networks.convert_detector:detector", device)

    def open_view(self) -> DetectorView:
        if self._is_onnx:
            return _yolo(Path(self.name), self.network.fingerprint)
        network = self.network.loaded
        _require_known_classes(self.name, network.facts["class_names"])
        return _WholePicture(network) if "whole" in network.parts else DetrView(network)


@lru_cache(1)
def _yolo(path: Path, fingerprint: str) -> "_Yolo":
    return _Yolo(path)


def _require_known_classes(name: str, class_names: list[str]) -> None:
    if not (outputs.label_indices(tuple(class_names)) >= 0).any():
        raise SettingError(f"{name}: this detector knows none of the tracked classes ({', '.join(LABELS)})")


def _fitted(bgr: np.ndarray, size: Size, keep_shape: bool) -> tuple[np.ndarray, np.ndarray]:
    """The picture on a canvas of the given size, and the scale from canvas boxes back to the picture."""
    source = np.array(bgr.shape[1::-1])
    filled = np.round(source * (size / source).min()).astype(int) if keep_shape else np.array(size)
    canvas = np.full((size[1], size[0], 3), 114, np.uint8)
    canvas[: filled[1], : filled[0]] = cv2.resize(bgr, filled.tolist())
    return canvas, boxes.both_corners(source / filled)


class _WholePicture:
    """Any transformers detector, such as D-FINE or RT-DETR."""

    def __init__(self, network: runtime.Loaded) -> None:
        self._network, self._size = network.parts["whole"], tuple(network.facts["size"])
        self._class_names, self._keep_shape = network.facts["class_names"], network.facts["keep_shape"]

    def detect(self, bgr: np.ndarray, regions: np.ndarray, working_size: Size) -> Detections:
        canvas, scale = _fitted(bgr, self._size, self._keep_shape)
        raw = self._network(canvas[None])
        found = outputs.from_queries(raw[0][0], raw[1][0], self._class_names, self._size)
        return Detections(found.boxes * scale, found.labels, found.confidence)


class _Yolo:
    """An ONNX export in the Ultralytics layout: a column per anchor, or a row per finished detection."""

    def __init__(self, path: Path) -> None:
        try:
            model = runtime.core().read_model(path)
            names = ast.literal_eval(model.get_rt_info(["framework", "names"]).astype(str))
        except (RuntimeError, ValueError, SyntaxError) as error:
            raise SettingError(f"{path}: not a YOLO ONNX export with class names in its metadata") from error
        self._class_names = [names[index] for index in range(len(names))]
        _require_known_classes(str(path), self._class_names)
        if model.input(0).get_partial_shape().is_dynamic:
            model.reshape([1, 3, 640, 640])
        _, _, height, width = model.input(0).shape
        self._size = width, height
        self._network = runtime.runner(model)

    def detect(self, bgr: np.ndarray, regions: np.ndarray, working_size: Size) -> Detections:
        canvas, scale = _fitted(bgr, self._size, keep_shape=True)
        raw = self._network(cv2.dnn.blobFromImage(canvas, 1 / 255, swapRB=True))[0][0]
        classes = len(self._class_names)
        if raw.shape[0] > raw.shape[1]:
            corners, scores = raw[:, :4], np.eye(classes)[raw[:, 5].astype(int)] * raw[:, 4:5]
        else:
            anchors = raw.T[raw[4 : 4 + classes].max(axis=0) > 0.1]
            corners, scores = boxes.from_centres(anchors[:, :2], anchors[:, 2:4]), anchors[:, 4 : 4 + classes]
        return outputs.from_independent_scores(corners * scale, scores, self._class_names)
