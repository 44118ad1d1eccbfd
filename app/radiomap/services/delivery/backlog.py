"""Metrics of undelivered events. They are read from the database, so every process reports the same."""

import time

from prometheus_client.core import GaugeMetricFamily, Metric

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.errors import Unavailable
from radiomap.services.delivery.mqtt.publisher import READER_NAME
from radiomap.services.delivery.webhooks.outbox import list_cursors
from radiomap.storage.database import Database
from radiomap.storage.devices import events, webhooks


def collect_backlog_metrics(database: Database) -> list[Metric]:
    """Return the backlog gauges over all sites, or none while the database is unavailable."""
    try:
        with database.read() as connection:
            failing_count, webhook_backlogs = 0, []
            for site_id, webhook_id, event_id, has_pending_events in list_cursors(connection):
                if has_pending_events and (webhook := webhooks.get_webhook(connection, site_id, webhook_id)):
                    backlog = events.get_backlog(
                        connection, site_id, event_id, webhook.event_filter, include_removals=True
                    )
                    webhook_backlogs.append(backlog)
                    failing_count += bool(webhook.failures and backlog.event_count)
            mqtt_event_count = sum(
                events.get_backlog(connection, site_id, event_id, EventFilter()).event_count
                for site_id, _, event_id, last_id in events.list_cursors(connection, READER_NAME)
                if event_id < last_id
            )
    except Unavailable:
        return []
    # Event ids are epoch times in microseconds.
    ages_s = [time.time() - backlog.first_id / 1e6 for backlog in webhook_backlogs if backlog.first_id]
    webhook_event_count = sum(backlog.event_count for backlog in webhook_backlogs)
    return [
        GaugeMetricFamily(f"radiomap_{name}", description, value)
        for name, description, value in (
            ("webhook_backlog_events", "Undelivered events, summed over webhooks.", webhook_event_count),
            ("webhook_backlog_age_seconds", "Age of the oldest undelivered event.", max([0, *ages_s])),
            ("webhooks_failing", "Webhooks that are retrying a delivery.", failing_count),
            ("mqtt_backlog_events", "Events that the MQTT broker has not accepted yet.", mqtt_event_count),
        )
    ]
