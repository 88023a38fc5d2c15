"""The peer: Ultralytics with ByteTrack on every frame. It runs in an environment of its own.

python peer_ultralytics.py export WEIGHTS HEIGHT WIDTH
python peer_ultralytics.py track MODEL HEIGHT WIDTH VIDEO OUTPUT
"""

import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
sys.modules["openvino_telemetry"] = None


def main(job, model, height, width, video=None, output=None):
    from ultralytics import YOLO

    size = [int(height), int(width)]
    if job == "export":
        YOLO(model).export(format="openvino", imgsz=size)
        return
    lines = []
    results = YOLO(model, task="pose").track(video, imgsz=size, tracker="bytetrack.yaml", stream=True, device="cpu")
    for frame, result in enumerate(results, start=1):
        if result.boxes.id is not None:
            for track, (x1, y1, x2, y2) in zip(result.boxes.id.int().tolist(), result.boxes.xyxy.tolist(), strict=True):
                lines.append(f"{frame},{track},{x1:.2f},{y1:.2f},{x2 - x1:.2f},{y2 - y1:.2f},1,-1,-1,-1\n")
    Path(output).write_text("".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
