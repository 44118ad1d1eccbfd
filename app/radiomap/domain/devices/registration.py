"""Registrations of devices: their attributes, the limits on both, and filters on attributes."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from pydantic import PlainValidator, WithJsonSchema

from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.domain.validation import (
    normalize_label,
    parse_optional_label,
    parse_required_label,
    sanitize_text,
)

MAX_REGISTRATIONS_PER_SITE = 100_000
MAX_ATTRIBUTES_PER_DEVICE = 32


class Registration(NamedTuple):
    """A request to register `device`. If `attributes` is None, the stored ones are kept."""

    device: str
    attributes: Mapping[str, str] | None = None


def parse_attribute_name(value: object) -> str:
    """Return `value` as a label without a colon, which ends the name in a filter. Raises ValueError."""
    name = parse_required_label(value)
    if ":" in name:
        raise ValueError("must not contain a colon")
    return name


def parse_attributes(value: object) -> dict[str, str]:
    """Convert a JSON object to text attributes, omitting null and blank values. Raises ValueError."""
    if not isinstance(value, dict):
        raise ValueError('must be an object such as {"type": "pump"}')
    if len(value) > MAX_ATTRIBUTES_PER_DEVICE:
        raise ValueError(f"has {len(value):,} entries; the limit is {MAX_ATTRIBUTES_PER_DEVICE}")
    attributes, name_keys = {}, set()
    for raw_name, raw_value in value.items():
        part = "name"
        try:
            name = parse_attribute_name(raw_name)
            if normalize_label(name) in name_keys:
                raise ValueError("occurs twice; names are case-insensitive")
            part = "value of"
            text = str(raw_value).lower() if isinstance(raw_value, bool) else parse_optional_label(raw_value)
        except ValueError as error:
            raise ValueError(f"the {part} '{sanitize_text(raw_name)}' {error}") from None
        name_keys.add(normalize_label(name))
        if text is not None:
            attributes[name] = text
    return attributes


def normalize_attributes(attributes: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the case-folded (name, value) pairs by which `attributes` are compared."""
    return [(normalize_label(name), normalize_label(value)) for name, value in attributes.items()]


def _parse_attribute_filter(text: str) -> tuple[str, str]:
    name, _, value = text.partition(":")
    if not name.strip() or not value.strip():
        raise ValueError("must have the form KEY:VALUE, such as type:pump")
    return normalize_attributes({parse_required_label(name): parse_required_label(value)})[0]


Attributes = Annotated[
    dict[str, str],
    PlainValidator(parse_attributes),
    WithJsonSchema(
        {
            "type": "object",
            "maxProperties": MAX_ATTRIBUTES_PER_DEVICE,
            "additionalProperties": {"type": "string", "maxLength": MAX_LABEL_LENGTH},
        }
    ),
]
# Accepts "KEY:VALUE", and validates to a pair as `normalize_attributes` returns.
AttributeFilter = Annotated[
    tuple[str, str], PlainValidator(_parse_attribute_filter, json_schema_input_type=str)
]
