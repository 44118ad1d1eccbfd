import json
import re

from hypothesis import given
from hypothesis import strategies as st

from radiomap.services.delivery.mqtt import topics

NAMES = st.text(st.one_of(st.characters(codec="utf-8"), st.sampled_from("/+#%2F{}\uffff")), min_size=1)


def test_only_reserved_characters_are_escaped():
    assert (
        topics.format_location_topic("a+b", "Zoë's phone/#1 100%")
        == "radiomap/a%2Bb/Zoë's phone%2F%231 100%25/location"
    )


@given(NAMES, NAMES)
def test_any_name_round_trips_as_one_topic_level(site, device):
    topic = topics.format_location_topic(site, device)
    assert topic.count("/") == 3
    assert not re.search("[+#\x00\uffff]", topic)
    assert topics.parse_location_topic(topic) == (site, device)


@given(NAMES)
def test_any_name_gives_valid_discovery_topics_and_is_absent_from_templates(device):
    entries = topics.build_discovery_payloads("home", device)
    assert list(entries) == topics.list_discovery_topics("home", device)
    assert not entries.keys() & topics.build_discovery_payloads("office", device).keys()
    reference_payloads = topics.build_discovery_payloads("home", "phone").values()
    for (topic, payload), reference_entry in zip(
        entries.items(), map(json.loads, reference_payloads), strict=True
    ):
        assert re.fullmatch(r"homeassistant/(device_tracker|sensor)/radiomap/[\w-]+/config", topic, re.ASCII)
        entry = json.loads(payload)
        assert entry["device"]["name"] == device
        template_keys = [key for key in entry if key.endswith("template")]
        assert template_keys
        assert all(entry[key] == reference_entry[key] for key in template_keys)
