"""Tracking a device across scans and steps: the `Tracker`, its state and its Kalman filter."""
