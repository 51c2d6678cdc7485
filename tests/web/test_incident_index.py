import time

from edged.analysis import incident_index
from edged.analysis.incident_index import TimelineIndex
from edged.analysis.incident_trace import trace_entry
from edged.config.load import parse_home
from edged.demo.web_scenes import read_home_text
from edged.storage.history_reader import HistoryReader


def build_index(path):
    index = TimelineIndex(HistoryReader(path))
    index.index_new_commits()
    while index.index_older_commits():
        assert 0 < index.progress <= 1
    return index


def test_entries_do_not_depend_on_the_batch_size(demo_store, monkeypatch):
    expected = build_index(demo_store).list_entries("demo")
    monkeypatch.setattr(incident_index, "COMMITS_PER_READ", 1)
    assert build_index(demo_store).list_entries("demo") == expected
    incidents = [entry for entry in expected if entry.type == "incident"]
    assert [entry.alert for entry in incidents] == ["fire", "fire", "intruder", "leak", "fire"]
    assert all(entry.closed_at and entry.is_acknowledged for entry in incidents)


def test_trace_passes_through_the_posterior_that_was_published(demo_store):
    index, home = build_index(demo_store), parse_home(read_home_text())
    for entry in (entry for entry in index.list_entries("demo") if entry.type == "incident"):
        published = index.read_details("demo", entry).alerts[0]["posterior"]
        trace = trace_entry(index.reader, home, entry, time.time())
        points = zip(trace.times, trace.posteriors, strict=True)
        replayed = [posterior for at, posterior in points if at <= entry.time + 1e-3][-1]
        assert 0.8 < replayed / published < 1.25, entry  # small changes are not published


def test_advisories_are_not_exported_as_alerts(demo_store):
    messages = HistoryReader(demo_store).read_messages(
        "demo", include_inputs=False, include_alerts=True
    )
    assert {message.topic.split("/")[2] for message in messages} == {"alerts"}
