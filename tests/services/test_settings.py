import pytest

from radiomap.domain.errors import InvalidInput
from radiomap.services.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ADMIN_KEY", "too-short"),
        ("ADMIN_KEY", " " * 16),
        ("RATE_LIMIT", "-1"),
        ("MAP_MEMORY_MB", "lots"),
        ("FIX_TTL_S", "nan"),
        ("MQTT_URL", "http://user:secret@broker"),
        ("MQTT_URL", "mqtt://user:secret@broker:port"),
    ],
)
def test_invalid_setting_error_names_the_variable_without_its_value(monkeypatch, name, value):
    monkeypatch.setenv(f"RADIOMAP_{name}", value)
    with pytest.raises(InvalidInput, match=f"RADIOMAP_{name}: ") as error_info:
        load_settings()
    assert value not in str(error_info.value)


def test_webhook_networks_are_comma_separated(monkeypatch):
    monkeypatch.setenv("RADIOMAP_WEBHOOK_NETWORKS", "192.168.1.5/24, fd00::/8,127.0.0.1")
    assert list(map(str, load_settings().webhook_networks)) == ["192.168.1.0/24", "fd00::/8", "127.0.0.1/32"]
    monkeypatch.setenv("RADIOMAP_WEBHOOK_NETWORKS", "office")
    with pytest.raises(InvalidInput, match="RADIOMAP_WEBHOOK_NETWORKS: 'office'"):
        load_settings()
