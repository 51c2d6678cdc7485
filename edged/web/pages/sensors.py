"""The Sensors screen."""

from collections import defaultdict

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from edged.engine.payloads import SensorStatus
from edged.web.console import get_console, get_home_name, render
from edged.web.wording import format_name


async def show_sensors(request: Request) -> Response:
    status = await get_console(request).get_status(get_home_name(request))
    rooms: dict[str, list[tuple[str, SensorStatus]]] = defaultdict(list)
    for name, sensor in status["sensors"].items() if status else ():
        rooms[format_name(sensor["room"] or "")].append((name, sensor))
    ordered = sorted(rooms.items(), key=lambda room: (not room[0], room[0]))
    return render(request, "sensors.html", status=status, rooms=ordered)


async def show_sensor(request: Request) -> Response:
    status = await get_console(request).link.get_home(get_home_name(request))
    name = request.path_params["sensor"]
    if name not in status["sensors"]:
        raise HTTPException(404, "there is no such sensor")
    return render(request, "sensor_sheet.html", name=name, sensor=status["sensors"][name])
