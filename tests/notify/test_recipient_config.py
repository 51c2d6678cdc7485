"""The `recipients` and `actions` keys, and that no error or output shows a URL."""

import pytest

from edged.cli.main import main
from edged.config.load import load_home, parse_home
from edged.config.validation_errors import HomeError
from tests.support.engine_harness import HOUSE

URL = "json://user:s3cret@127.0.0.1/s3cret?to=a,s3cret"


@pytest.mark.parametrize(
    "text",
    [
        "recipients: URL",
        "recipients: ['URL']",
        "recipients: {owner: 'URL'}",
        "recipients: {'URL': {}}",
        "recipients: {owner: {url: URL}}",
        "recipients: {owner: {url:URL}}",
        "recipients: {owner: {url: ['URL']}}",
        "recipients: {owner: {url: s3cret}}",
        "recipients: {owner: {url: json://127.0.0.1/a,s3cret}}",
        "recipients: {owner: {url: json://127.0.0.1/a,s3cret,s3cret}}",
        "recipients: {owner: {uri: 'URL'}}",
        "recipients: {owner: {url_file: 'URL'}}",
        "recipients: {owner: {url: 'URL', url_file: a}}",
        "recipients: {owner: {url: 'URL', after: 'URL'}}",
        "recipients: {owner: {url: 'URL', alerts: 'URL'}}",
        "recipients: {owner: {url: 'URL', buttons: 'URL'}}",
        "recipients: {owner: {url: 'URL}}",
        "recipients:\n  owner:\n  url: URL",
        "recipients:\n  owner:\n    url: URL\n    url: URL",
        "recipient: {owner: {url: 'URL'}}",
        "variables: {a: b}\nrecipients: {owner: {url: 'json://user:{s3cret}@127.0.0.1'}}",
        "url: URL",
        "URL",
    ],
)
def test_no_error_shows_a_url(text):
    with pytest.raises(HomeError) as raised:
        parse_home(HOUSE + text.replace("URL", URL))
    assert "s3cret" not in f"{raised.value} {raised.value.problems}"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_expand_hides_urls_and_stays_loadable(tmp_path, capsys, options):
    path = tmp_path / "home.yaml"
    path.write_text(HOUSE + f"recipients: {{owner: {{url: '{URL}'}}}}")
    assert "s3cret" not in repr(load_home(path))
    assert main(["expand", str(path), *options]) == 0
    output = capsys.readouterr().out
    assert "s3cret" not in output
    assert list(parse_home(output).recipients) == ["owner"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("recipients: {owner: {}}", "add `url` or `url_file`"),
        ("recipients: {owner: {url_file: a, alerts: fier}}", "did you mean 'fire'"),
        ("recipients: {owner: {url_file: a, afer: 3min}}", "did you mean 'after'"),
        ("actions: {valve: {topic: a, payload: b}}", "add `alerts`"),
        ("actions: {valve: {alerts: leak, topic: a/+, payload: b}}", "cannot contain +"),
        ("actions: {valve: {alerts: leak, topic: a, payload: {state: OFF}}}", "quote text"),
        ("actions: {v: {alerts: leak, topic: a, payload: b, verify: {topic: c}}}", "equals"),
        (
            "actions: {v: {alerts: leak, topic: a, payload: b, verify: {topic: a, equals: b}}}",
            "would confirm itself",
        ),
    ],
)
def test_an_error_names_its_cause(text, expected):
    with pytest.raises(HomeError) as raised:
        parse_home(HOUSE + text)
    assert expected in str(raised.value)
