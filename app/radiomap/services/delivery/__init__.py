"""Delivery of events and positions to other systems, by webhook and MQTT."""

import asyncio
from contextlib import closing
from functools import partial

from radiomap.services import metrics
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.delivery.backlog import collect_backlog_metrics
from radiomap.services.delivery.mqtt.publisher import MqttPublisher, delete_unused_cursors
from radiomap.services.delivery.webhooks.dispatcher import WebhookDispatcher
from radiomap.services.delivery.webhooks.sender import WebhookSender
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.settings import Settings
from radiomap.storage.database import Database


class DeliveryService:
    """Runs the webhook dispatcher and, if `settings.mqtt_url` is set, the MQTT publisher."""

    def __init__(
        self, settings: Settings, database: Database, notifier: ChangeNotifier, metadata_cache: MetadataCache
    ) -> None:
        self._settings = settings
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self.webhook_sender = WebhookSender(settings.webhook_networks)

    async def run(self) -> None:
        """Deliver until cancelled."""
        with (
            closing(self.webhook_sender),
            metrics.collect_on_scrape(partial(collect_backlog_metrics, self._database)),
        ):
            async with asyncio.TaskGroup() as group:
                group.create_task(
                    WebhookDispatcher(self._database, self._notifier, self.webhook_sender).run()
                )
                group.create_task(self._run_mqtt())

    async def _run_mqtt(self) -> None:
        url, ttl_s = self._settings.mqtt_url, self._settings.fix_ttl_s
        if url is None:
            await delete_unused_cursors(self._database)
        else:
            await MqttPublisher(
                url.get_secret_value(), ttl_s, self._database, self._notifier, self._metadata_cache
            ).run()
