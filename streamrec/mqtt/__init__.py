"""Events and presence on an MQTT broker, with Home Assistant discovery. See docs/mqtt.md."""
