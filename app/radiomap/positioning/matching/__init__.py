"""Matching of query scans against a radio map, in this order.

1. `likelihood`: score each candidate reference point under the signal model.
2. `posterior`: select the top k as neighbors, and compute Sørensen distances and match features. It calls
   stages 1 and 3, and returns the `Posterior`.
3. `kriging`: convert the neighbors' scores to their final weights. `ranges` replaces these for a scan
   with round-trip-time ranges.
4. `mixed_layers`: for a mixed survey only, merge the posteriors of its two layers.
5. `position`: estimate floor, position and room from the posterior.
"""
