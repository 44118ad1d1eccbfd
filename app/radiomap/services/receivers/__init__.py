"""Fixed receivers: their sightings of registered devices become scans, which are located like any other.

Any replica stores sightings (`intake`, also for `espresense`). The one that holds the lease reads them all
(`worker`), and joins each device's into scans (`joiner`).
"""
