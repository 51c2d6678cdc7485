import pytest

from tests.support.notification_servers import SmtpServer


@pytest.fixture(autouse=True)
def bypass_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def write_home(house):
    """write_home(NAME=URL or keys, ..., extra=YAML) adds recipients to the `house` fixture."""
    original = house.read_text()

    def write(extra="", **recipients):
        entries = {
            name: keys if isinstance(keys, dict) else {"url": keys}
            for name, keys in recipients.items()
        }
        house.write_text(f"{original}recipients: {entries}\n{extra}")
        return house

    return write
