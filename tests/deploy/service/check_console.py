"""In the container: use the installed console, with the standard library alone."""

import re
import sys
import time
import urllib.request
from urllib.parse import urlencode

URL = "http://127.0.0.1:8099"
opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())


def request_page(path, form=None, csrf_token=""):
    body = None if form is None else urlencode(form).encode()
    request = urllib.request.Request(URL + path, body, {"X-CSRF-Token": csrf_token})
    return opener.open(request, timeout=60).read().decode()


def wait_for_text(path, expected):
    for _ in range(240):
        try:
            if expected in (text := request_page(path)):
                return
        except OSError as error:
            text = str(error)
        time.sleep(0.5)
    raise SystemExit(f"{path} did not show '{expected}':\n{text}")


def main(password):
    wait_for_text("/login", "Log in")
    page = request_page("/login", {"password": password})
    token = re.search('data-csrf-token="(.*?)"', page)[1]
    wait_for_text("/homes/home/incidents", "Drill: Fire")
    job_path = re.search(r'hx-get="(/jobs/\w+)"', request_page("/discovery", {}, token))[1]
    wait_for_text(job_path, "Attic")
    recipient = {"name": "Added", "url": "json://127.0.0.1:8080/added"}
    reply = request_page("/homes/home/recipients", recipient, token)
    assert "Saved and applied" in reply, reply
    request_page("/homes/home/commands", {"action": "drill", "alert": "fire"}, token)


if __name__ == "__main__":
    main(sys.argv[1])
