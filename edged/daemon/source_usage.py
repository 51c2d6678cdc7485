"""Whether a home needs the MQTT broker or Home Assistant."""

from edged.config.entities import TOPIC_PREFIX
from edged.daemon.dispatcher import select_mqtt_filters
from edged.daemon.home_runtime import HomeRuntime


def uses_home_assistant(home: HomeRuntime) -> bool:
    spec = home.file.home
    return (
        any(action.service for action in spec.actions.values())
        or any(recipient.service for recipient in spec.recipients.values())
        or any(pattern.startswith(TOPIC_PREFIX) for pattern in home.engine.filters)
    )


def reads_mqtt_topics(home: HomeRuntime) -> bool:
    return select_mqtt_filters(home.engine.filters) != [home.engine.command_topic]


def needs_broker(home: HomeRuntime) -> bool:
    """A home with no recipient needs one too, because MQTT is then the only way out for alerts."""
    spec = home.file.home
    has_mqtt_action = any(action.topic for action in spec.actions.values())
    return not spec.recipients or has_mqtt_action or reads_mqtt_topics(home)
