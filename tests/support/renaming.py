"""Queries as they are after an access point's hardware has been replaced."""


def rename_access_point(queries, old_name, new_name):
    return [
        {"signals": {new_name if name == old_name else name: rssi for name, rssi in query["signals"].items()}}
        for query in queries
    ]
