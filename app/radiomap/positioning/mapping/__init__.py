"""Extends a survey by walks without waypoints, whose positions are estimated from steps and fingerprints.

`placement` is the entry point. `walk_graph` links similar scans, and `pose_graph` solves for positions.
"""
