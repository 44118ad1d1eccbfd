"""Devices that report their scans under a name: presence, events, history and captures.

A located scan becomes a `PositionUpdate`. `UpdateWriteQueue` groups the updates of concurrent requests, and
`DeviceStateWriter` applies a group in one transaction: it loads the devices, runs `PresenceStateMachine`,
and stores the resulting state, events, visits and history. `device_queries` and `feeds` read those tables,
and `retention` and `erasure` delete from them. Independently, `captures` stores scans as survey data.
"""
