"""Imported once by the fork server of `forked_process`, so that each fork starts with a loaded estimator."""

import gc

import radiomap.api.server.worker  # noqa: F401
from radiomap.positioning.warm_up import warm_up_estimator

warm_up_estimator()
gc.freeze()
