"""The pretrained networks that Oddsight uses unless it is told otherwise."""

from typing import NamedTuple


class Entry(NamedTuple):
    role: str
    name: str
    origin: str
    licence: str
    revision: str | None = None
    """Its commit on the hub, so that a change there changes no result here. None if it is not on the hub."""


DETECTOR = Entry(
    "People and vehicles",
    "facebook/detr-resnet-50",
    "Carion et al. 2020",
    "Apache-2.0",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
)
POSE = Entry("Skeletons", "pose_landmark_full.tflite", "Bazarevsky et al. 2020, in Google's mediapipe", "Apache-2.0")
CLIPS = Entry(
    "Fights, fire, falls, actions",
    "microsoft/xclip-base-patch32",
    "Ni et al. 2022",
    "MIT",
    "a2e27a78a2b5d802e894b8a1ef14f3a8ce490963",
)
OBJECTS = Entry(
    "Firearms, named things",
    "google/owlvit-base-patch32",
    "Minderer et al. 2022",
    "Apache-2.0",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
)
PICTURES = Entry(
    "People down, smoke, collisions, objects",
    "google/siglip-base-patch16-224",
    "Zhai et al. 2023",
    "Apache-2.0",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
)
FAST_BACKBONE = Entry(
    "teach: cgru",
    "timm/resnet18.a1_in1k",
    "Wightman et al. 2021",
    "Apache-2.0",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
)
DEEP_BACKBONE = Entry(
    "teach: ircsn, tpn",
    "timm/resnet50.a1_in1k",
    "Wightman et al. 2021",
    "Apache-2.0",
    "767268603ca0cb0bfe326fa87277f19c419566ef",
)
ATTENTION = Entry(
    "teach: input=dino",
    "facebook/dinov2-small",
    "Oquab et al. 2023",
    "Apache-2.0",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
)
NETWORKS = (DETECTOR, POSE, CLIPS, OBJECTS, PICTURES, FAST_BACKBONE, DEEP_BACKBONE, ATTENTION)
REVISIONS = {entry.name: entry.revision for entry in NETWORKS if entry.revision}
