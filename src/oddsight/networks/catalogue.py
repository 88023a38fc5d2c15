"""The pretrained networks that Oddsight uses unless it is told otherwise."""

from typing import NamedTuple


class Entry(NamedTuple):
    role: str
    name: str
    origin: str
    licence: str
    on_hub: bool = True


DETECTOR = Entry("People and vehicles", "facebook/detr-resnet-50", "Carion et al. 2020", "Apache-2.0")
POSE = Entry(
    "Skeletons", "pose_landmark_full.tflite", "Bazarevsky et al. 2020, in Google's mediapipe", "Apache-2.0", False
)
CLIPS = Entry("Fights, fire, falls, actions", "microsoft/xclip-base-patch32", "Ni et al. 2022", "MIT")
OBJECTS = Entry("Firearms, named things", "google/owlvit-base-patch32", "Minderer et al. 2022", "Apache-2.0")
FAST_BACKBONE = Entry("teach: cgru", "timm/resnet18.a1_in1k", "Wightman et al. 2021", "Apache-2.0")
DEEP_BACKBONE = Entry("teach: ircsn, tpn", "timm/resnet50.a1_in1k", "Wightman et al. 2021", "Apache-2.0")
ATTENTION = Entry("teach: input=dino", "facebook/dinov2-small", "Oquab et al. 2023", "Apache-2.0")
NETWORKS = (DETECTOR, POSE, CLIPS, OBJECTS, FAST_BACKBONE, DEEP_BACKBONE, ATTENTION)
