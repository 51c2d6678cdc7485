"""Runs under Home Assistant's own Python: `hass`, without what calls external hosts."""

import sys

from homeassistant import __main__, bootstrap
from homeassistant.components.network import util

bootstrap.DEFAULT_INTEGRATIONS.difference_update(("analytics", "marketplace"))
bootstrap.DEFAULT_INTEGRATIONS_RECOVERY_MODE.discard("cloud")
# The original finds the source address from the route to a public address.
util.async_get_source_ip = lambda *_, **__: "127.0.0.1"
sys.exit(__main__.main())
