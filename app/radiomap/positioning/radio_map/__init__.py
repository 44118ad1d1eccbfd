"""The radio map, built from a `Survey` in this order.

1. `reference_points`: merge the scans of each location into one fingerprint.
2. `signal_model`: smooth the fingerprints by kernel regression, and compute the prior.
3. `floor_maps`: run stages 1 and 2 per floor, reusing the unchanged floors of the previous build.
4. `candidate_index`: index the fingerprints for approximate nearest-neighbor search.
5. `model`: `RadioMapModel` holds the results and matches query scans against them.
"""
