"""Devices, their events and visits, and the webhooks that deliver those events."""
