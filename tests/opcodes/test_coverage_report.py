"""What `python -m tools.coverage` counts and writes."""

from tools.coverage import Coverage, measure, render


def test_report_counts_what_the_log_names():
    targets = measure("gfx942 v_or_b32\ngfx942 v_or_b32\ngfx1100 v_add_f32\n")
    assert targets["gfx942"].tested == {"v_or_b32"}
    assert not targets["gfx950"].tested
    assert "image_sample" not in targets["gfx1100"].compute


def test_report_names_every_missing_opcode():
    page = render({"gfx942": Coverage({"a", "b", "c", "d"}, {"a", "b"}, {"a"})})
    assert "| gfx942 | 4 | 2 (50.0%) | 1 (25.0%) |" in page
    assert "## Not executed\n\n- **gfx942:** `c`, `d`\n" in page
    assert page.endswith("## Not tested\n\n- **gfx942:** `b`\n")


def test_at_most_one_opcode_in_a_hundred_is_refused():
    for target, (compute, executed, _) in measure("").items():
        assert len(compute - executed) <= len(compute) / 100, (target, compute - executed)
