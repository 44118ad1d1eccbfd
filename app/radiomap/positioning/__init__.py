"""Wi-Fi fingerprint positioning. No I/O. docs/method.md gives the reasoning behind each stage.

`estimator.Estimator` is the entry point. It is built once for each revision of a site:

1. `survey`: collect the scans into a `Survey`, a table in canonical order.
   `mapping` estimates the positions of walks without waypoints.
2. `radio_map`: merge them into reference points, fit the signal model and build the candidate index.
3. `evaluation`: cross-validate the survey to fit its `Calibration`.

A query scan then passes through:

1. `survey.readings`: encode it, and mark its stale and sentinel readings.
2. `matching`: compute the `Posterior` over reference points, and from it floor, position and room.
3. `uncertainty`: accept or reject the scan, and estimate accuracy radii and confidences.
4. `zones`: sum the posterior's weights inside each zone.
5. `tracking`: filter successive fixes of one device.

`lateration` locates a scan from access point locations, where the survey does not cover it.
`health` detects survey faults and drift, `classic` is the textbook kNN baseline, `parameters` holds every
fitted value, and `compiled` wraps Numba.
"""
