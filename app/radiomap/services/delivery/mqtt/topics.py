"""MQTT topic names, and the Home Assistant discovery messages for a device's tracker and room sensor."""

import hashlib
import re
from typing import Any
from urllib.parse import quote, unquote

import orjson

from radiomap.domain.validation import normalize_label

STATUS_TOPIC = "radiomap/status"
ONLINE_PAYLOAD, OFFLINE_PAYLOAD = b"online", b"offline"
EVENT_TOPIC_TYPE = "radiomap/+/+/event"

# The separator, the wildcards and the escape character; then control characters and Unicode noncharacters,
# for which a broker may close the connection.
_PLANE_END_NONCHARACTERS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_RESERVED_CHARACTERS = re.compile(f"[/+#%\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_PLANE_END_NONCHARACTERS}]")


def escape_topic_level(name: str) -> str:
    """Return `name` as one topic level, with reserved characters percent-encoded."""
    return _RESERVED_CHARACTERS.sub(lambda match: quote(match[0], safe=""), name)


def format_location_topic(site: str, device: str) -> str:
    return f"radiomap/{escape_topic_level(site)}/{escape_topic_level(device)}/location"


def format_event_topic(site: str, device: str) -> str:
    return f"radiomap/{escape_topic_level(site)}/{escape_topic_level(device)}/event"


def format_location_filter(site: str) -> str:
    return f"radiomap/{escape_topic_level(site)}/+/location"


def get_topic_type(retained_topic: str) -> str:
    """Return a topic filter that matches `retained_topic` and contains no site or device name."""
    if retained_topic == STATUS_TOPIC:
        return STATUS_TOPIC
    return "radiomap/+/+/location" if retained_topic.startswith("radiomap/") else "homeassistant/#"


def parse_location_topic(topic: str) -> tuple[str, str]:
    """Return the site and device names in a topic made by `format_location_topic`."""
    _root, site, device, _leaf = topic.split("/")
    return unquote(site), unquote(device)


# Home Assistant is moving a tracker's state from `state_topic` to the attribute `in_zones`, so both are set.
_TRACKER = {
    "name": None,  # The entity takes the device's name.
    "source_type": "router",
    "value_template": "{{ 'home' if value_json.present else 'not_home' }}",
    "json_attributes_template": "{{ {'in_zones': ['zone.home'] if value_json.present else []} | tojson }}",
}
# A null room is rendered as None, which Home Assistant shows as unknown.
_ROOM_SENSOR = {
    "name": "Room",
    "icon": "mdi:floor-plan",
    "value_template": "{{ value_json.room if value_json.present else 'not_home' }}",
    "json_attributes_template": (
        "{{ {'building': value_json.building, 'floor': value_json.floor,"
        " 'zones': value_json.zones | map(attribute='name') | list} | tojson }}"
    ),
}
_ENTITIES: dict[str, dict[str, Any]] = {"device_tracker": dict(_TRACKER), "sensor": dict(_ROOM_SENSOR)}


def _compute_device_id(site: str, device: str) -> str:
    """Hash the names, because a discovery topic allows only ASCII letters, digits, `_` and `-`."""
    return hashlib.sha256(f"{site}/{normalize_label(device)}".encode()).hexdigest()[:20]


def _format_discovery_topic(component: str, device_id: str) -> str:
    return f"homeassistant/{component}/radiomap/{device_id}/config"


def list_discovery_topics(site: str, device: str) -> list[str]:
    return [_format_discovery_topic(component, _compute_device_id(site, device)) for component in _ENTITIES]


def build_discovery_payloads(site: str, device: str) -> dict[str, bytes]:
    """Return the payloads by discovery topic. Names appear only as JSON values, never in a template."""
    device_id = _compute_device_id(site, device)
    common_fields = {
        "state_topic": format_location_topic(site, device),
        "json_attributes_topic": format_location_topic(site, device),
        "availability_topic": STATUS_TOPIC,
        "device": {"identifiers": [f"radiomap_{device_id}"], "name": device, "model": f"Device at {site}"},
        "origin": {"name": "radiomap"},
    }
    return {
        _format_discovery_topic(component, device_id): orjson.dumps(
            {**entity, **common_fields, "unique_id": f"radiomap_{device_id}_{component}"}
        )
        for component, entity in _ENTITIES.items()
    }
