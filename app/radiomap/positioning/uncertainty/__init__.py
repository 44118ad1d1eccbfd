"""The reliability of a location estimate, in this order.

1. `rejection`: score the match features, and decide whether the scan is from a surveyed area.
2. `confidence`: apply the site's `Calibration` to get accuracy radii and floor and room confidences.
"""
