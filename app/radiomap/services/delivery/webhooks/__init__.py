"""Webhooks: delivery of a site's events by HTTP POST to registered URLs."""
