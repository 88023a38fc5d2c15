"""Pretrained networks: fetch, convert once, and run with OpenVINO."""

import os
import sys

# OpenVINO and NNCF report usage on import unless this module is missing. Only this process is affected.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
