"""Boxes, polygons, camera calibration, the ground plane, latitude and longitude."""
