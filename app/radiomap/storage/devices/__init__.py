"""Queries on devices, events, history, captures and webhooks."""
