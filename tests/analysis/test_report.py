from base64 import b64decode
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from edged.analysis.check.alert_evaluator import build_evaluators
from edged.analysis.check.checker import check
from edged.analysis.explain import what_if
from edged.analysis.history import read_history
from edged.analysis.replay import replay
from edged.analysis.report.curves import build_curves
from edged.analysis.report.page import render_report
from edged.analysis.report.replay_trace import ReplayTrace
from edged.analysis.report.timeline import WIDE_WIDTH, draw_timeline
from edged.config.load import load_home, parse_home
from edged.config.values import DAY
from edged.engine.messages import Message
from edged.errors import InputError

CASES = Path(__file__).parents[1] / "cases"
MAPLE = load_home(CASES / "homes/maple.yaml")
PAN_FIRE = list(read_history(CASES / "histories/pan_fire.jsonl"))
START = 1_800_000_000


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.urls, self.images = set(), "", [], {}
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.add(tag)
        self.urls += [attrs[key] for key in ("src", "srcset", "href") if key in attrs]
        if tag == "img":
            svg = ElementTree.fromstring(b64decode(attrs["src"].partition(",")[2]))
            self.images.setdefault(attrs["alt"], []).append(" ".join(svg.itertext()))

    def handle_data(self, data):
        self.text += data


def test_page_has_every_figure_and_no_external_resources():
    page = Page(render_report(MAPLE, ReplayTrace(MAPLE, PAN_FIRE)))
    for title in ("Against the prior", "Against reliability", "Against both", "Against time"):
        assert [len(texts) for alt, texts in page.images.items() if alt.startswith(title)] == [3]
    network = " ".join(texts[0] for alt, texts in page.images.items() if alt.startswith("Network"))
    assert {*MAPLE.causes, *MAPLE.sensors, *MAPLE.context} <= set(network.split())
    assert "kitchen_heat" in page.images["Timeline of readings, posterior and alerts"][0]
    assert "kitchen_smoke, hall_smoke and kitchen_heat are sounding" in page.text
    assert all(address.startswith(("data:", "#")) for address in page.urls)


@pytest.mark.filterwarnings("error")
def test_user_text_is_escaped_and_impossible_events_are_plotted():
    home = parse_home(r"""
context: {mode: {topic: mode}}
causes:
  _水位: {states: ["<i>", "$x^$"], prior: [0, 1], when: [{if: {mode: "<u>"}, prior: [0, 1]}]}
sensors:
  gauge:
    topic: gauge
    states: ["<script>alert(1)</script>", "$\\frac$"]
    given: [_水位]
    table: [["<i>", [0.9, 0.1]], ["$x^$", [0.1, 0.9]]]
alerts: {high: {event: {_水位: "<i>"}, threshold: 0.5}}
""")
    messages = [Message(START, "gauge", b"$\\frac$"), Message(START + 9, "mode", b"<iframe>")]
    page = Page(render_report(home, ReplayTrace(home, messages)))
    assert page.tags.isdisjoint({"script", "u", "iframe"})
    for text in ("gauge=<script>alert(1)</script>", "$\\frac$", "<iframe>", "mode=<u>"):
        assert text in page.text
    assert "_水位" in page.images["Network of _水位"][0]


def test_parameter_curves_match_what_if():
    text = (CASES / "homes/smoke.yaml").read_text()
    home = parse_home(text)
    (curve,) = build_curves(next(build_evaluators(home)), check(home).alerts["fire"])
    assert curve.compute_posterior(curve.prior, curve.reliability) == pytest.approx(
        0.0197676, abs=1e-7
    )
    other = parse_home(text.replace("prior: 0.001", "prior: 0.2").replace("0.999", "0.5"))
    reliability = 1 - 0.5 * (1 - 0.05 * 0.99) * (1 - 0.0001 * 0.95)
    expected = what_if(other, {"detector": "alarm"}).causes["fire"]
    assert curve.compute_posterior(0.2, reliability) == pytest.approx(expected)


def test_time_curve_matches_engine():
    curve = build_curves(next(build_evaluators(MAPLE)), check(MAPLE).alerts["fire"])[1]
    given = dict.fromkeys(MAPLE.sensors, "clear") | curve.scenario.readings | curve.scenario.context
    for time, posterior in list(zip(curve.times, curve.posteriors, strict=True))[::20]:
        assert what_if(MAPLE, given, after=time).causes["fire"] == pytest.approx(posterior)


def test_trace_has_same_alerts_as_replay():
    trace = ReplayTrace(MAPLE, PAN_FIRE)
    sent = [p.time for p in replay(MAPLE, PAN_FIRE, trace.end) if "alerts/fire" in p.topic]
    assert list(trace.sent["fire"].times) == sent != []


def test_short_alarm_is_visible_in_long_history():
    home = load_home(CASES / "homes/smoke.yaml")
    lines = [(0, b"off"), (100 * DAY, b"on"), (100 * DAY + 5, b"off"), (300 * DAY, b"off")]
    trace = ReplayTrace(home, [Message(START + t, "home/detector", p) for t, p in lines])
    lanes = draw_timeline(WIDE_WIDTH, trace, ["detector"], None, ("fire", 0.01))
    alarm = lanes.collections[0].get_paths()[-1]
    assert np.ptp(alarm.vertices[:, 0]) > 0.4
    heights = [np.max(line.get_ydata()) for line in lanes.figure.axes[1].lines]
    assert heights == pytest.approx([0.01, 0.0197676, 0.0197676], abs=1e-7)


@pytest.mark.parametrize("limits", [{"since": 2e9}, {"until": 1e9}])
def test_time_range_outside_history_is_rejected(limits):
    with pytest.raises(InputError, match="has no message"):
        ReplayTrace(MAPLE, PAN_FIRE, **limits)
