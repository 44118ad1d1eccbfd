"""The operator's settings, read from RADIOMAP_* variables."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from radiomap.domain.errors import InvalidInput
from radiomap.domain.validation import sanitize_message


def _split_list(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _normalize_origin(text: str) -> str:
    return text.rstrip("/")


def _parse_networks(value: object) -> object:
    """Parse a list of networks. Host bits are ignored: 192.168.1.5/24 means 192.168.1.0/24."""
    items = _split_list(value)
    return [ip_network(item, strict=False) for item in items] if isinstance(items, list) else items


def _validate_mqtt_url(url: SecretStr) -> SecretStr:
    """Return `url` if it is valid. The error message does not quote it, because it may hold a password."""
    try:
        parts = urlsplit(url.get_secret_value())
        is_valid = parts.scheme in ("mqtt", "mqtts") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ValueError("must be mqtt://HOST or mqtts://HOST, optionally with USER:PASSWORD@ and :PORT")
    return url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RADIOMAP_", env_ignore_empty=True)

    database_url: str = "sqlite:///radiomap.db"
    admin_key: Annotated[SecretStr, Field(min_length=16), BeforeValidator(str.strip)] | None = None
    cors_origins: Annotated[
        list[Annotated[str, AfterValidator(_normalize_origin)]], NoDecode, BeforeValidator(_split_list)
    ] = []
    rate_limit: int = Field(2000, ge=0)
    map_memory_mb: float = Field(512, gt=0)
    fix_ttl_s: float = Field(24 * 3600, gt=0)
    audit_days: float = Field(365, gt=0, allow_inf_nan=False)
    webhook_networks: Annotated[
        list[IPv4Network | IPv6Network], NoDecode, BeforeValidator(_parse_networks)
    ] = []
    mqtt_url: Annotated[SecretStr, AfterValidator(_validate_mqtt_url)] | None = None


def load_settings() -> Settings:
    """Read the settings from the environment. Raises `InvalidInput` naming the first invalid variable."""
    try:
        return Settings()
    except ValidationError as error:
        first_error = error.errors(include_input=False)[0]
        cause = (
            "must have 16 characters or more" if first_error["loc"][0] == "admin_key" else first_error["msg"]
        )
        raise InvalidInput(
            f"RADIOMAP_{str(first_error['loc'][0]).upper()}: {sanitize_message(cause)}"
        ) from None
