"""Fit the estimator's parameters to data sets, in this order.

1. `positions`: the signal model, likelihood and kriging, by `descent`.
2. `uncertainty`: rejection, radii and confidences, by regression.
3. `coverage`: whether a scan in a mixed survey gets coordinates, by regression.
4. `tracker`: the Kalman filter, by `descent`.

`parameters` perturbs, saves and loads the values.
"""
