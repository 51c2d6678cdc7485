"""Input that would take unbounded time is refused at load."""

import difflib

import pytest

from edged.config.load import home_from_data
from edged.errors import InputError, format_suggestion


def load_field(expression):
    return home_from_data({"sensors": {"a": {"topic": "a", "field": expression}}})


@pytest.mark.parametrize(
    "expression",
    [
        "|".join(["[@,@]"] * 40),
        "a" + ".[@,@][]" * 40,
        "|".join(["{a:@,b:@}"] * 40),
        "|".join(["to_string([@])"] * 40),
        "|".join(["join('',[@,@])"] * 40),
        "|".join(["map(&[@,@],@)[]"] * 40),
        "`[1,2,3]`[*].[" * 20 + "@" + "]" * 20,
        "`[1,2,3]`[?" * 20 + "@" + "]" * 20,
        "join(separator, items)",
    ],
    ids=lambda expression: expression[:16],
)
def test_an_expression_that_multiplies_its_input_is_refused(expression):
    with pytest.raises(InputError, match="copies of the payload"):
        load_field(expression)


@pytest.mark.parametrize(
    "expression",
    [
        " || ".join(f"@ == '{index}'" for index in range(70)),
        "zones[?contains(['a', 'b', 'c'], name) && armed].[smoke, heat][] | [1:3] | max(@)",
        "join(', ', map(&to_string(code), sort_by(events, &time)))",
    ],
    ids=range(3),
)
def test_an_ordinary_expression_is_accepted(expression):
    assert load_field(expression).sensors["a"].field == expression


@pytest.mark.parametrize("word", ["couse_1234_x", "cause_1234_y", "Cause_1234x"])
def test_a_suggestion_among_thousands_compares_only_a_few_names(monkeypatch, word):
    get_close_matches, candidate_counts = difflib.get_close_matches, []

    def count_candidates(word, candidates, n):
        candidate_counts.append(len(candidates))
        return get_close_matches(word, candidates, n)

    monkeypatch.setattr(difflib, "get_close_matches", count_candidates)
    suggestion = format_suggestion(word, (f"cause_{index}_x" for index in range(4000)))
    assert suggestion == "; did you mean 'cause_1234_x'?"
    assert candidate_counts[0] <= 16
