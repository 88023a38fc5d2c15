"""Frames to tracks: the motion gate, key frames, the tracker and the offline pass."""
