"""Publishing of last fixes and events to the operator's MQTT broker."""
