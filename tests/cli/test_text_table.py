from edged.cli.text_table import format_table


def test_columns_are_aligned_left_or_right():
    rows = [("name", "count", "note"), ("a", "7", "")]
    assert format_table(rows, right_aligned=[1], indent="  ") == [
        "  name  count  note",
        "  a         7",
    ]


def test_cell_over_max_column_width_shifts_only_its_own_row():
    rows = [("a", "x"), ("abcdef", "y")]
    assert format_table(rows, max_column_width=3) == ["a    x", "abcdef  y"]


def test_no_rows_give_no_lines():
    assert format_table([]) == []
