"""Stream capture and graph replays."""

import re
from collections import Counter

import pytest

from harness import SCENARIO


def kernels_in_graphs(lab):
    counts = Counter()
    for row in lab.summary("--graphs").rows:
        counts[row["Name"]] += int(row["Calls"])
    return counts


@pytest.mark.threads
@pytest.mark.parametrize("mode", [0, 1, 2], ids=["global", "thread-local", "relaxed"])
def test_a_capture_survives_and_holds_no_event(lab, mode):
    lab.scenario("capture_beside_work", mode)
    summary = lab.assert_matches_ledger()
    assert summary.counts() == {"slow_takes_1000us": 41, "beside": 200, "[CUDA graph] (2 kernels)": 2}
    assert summary.api()["cuLaunchKernel"] == 243
    assert "3 operations were captured into graphs" in summary.notes
    assert lab.ledger().of_kind("captured event") == {}


def test_a_stream_that_joins_a_capture_is_left_alone(lab):
    lab.scenario("capture_with_fork")
    assert lab.assert_matches_ledger().counts() == {"[CUDA graph] (2 kernels)": 1}
    assert lab.ledger().of_kind("captured event") == {"": 2}  # the program's own


def test_a_spoiled_capture_fails_as_without_the_shim(lab):
    assert lab.run_unharmed(SCENARIO, "capture_spoiled_by_program").stdout == "900 906 901 901\n"
    assert lab.assert_matches_ledger().counts() == {"work": 1}


@pytest.mark.reader
def test_graphs_with_the_same_kernels_share_a_row_named_after_the_range(lab):
    lab.scenario("graph_rows")
    summary = lab.assert_matches_ledger()
    assert summary.counts() == {
        "[CUDA graph] decode (3 kernels)": 5,
        "[CUDA graph] decode (3 kernels) #2": 7,
        "[CUDA graph] prefill (1 kernel)": 4,
        "[CUDA graph] (2 kernels)": 1,
        "c_takes_500us": 10,
    }
    shortest = float(summary.section("GPU activities")["[CUDA graph] decode (3 kernels)"]["Min"])
    assert shortest == pytest.approx(4_000_000, rel=0.01)
    assert kernels_in_graphs(lab) == lab.ledger().of_kind("graph kernel")
    share = float(re.search(r"graphs \S+ \(([\d.]+)% of GPU time\)", summary.notes).group(1))
    assert share == pytest.approx(100 * 40 / 45, abs=2)
    assert re.search(r"\[CUDA graph\] prefill \(1 kernel\):\n +4 +1 +4  c_takes_500us\n", lab.text("--graphs"))


def test_changes_to_single_nodes_are_followed(lab):
    lab.scenario("graph_node_changes")
    lab.assert_matches_ledger()
    expected = {"first": 1, "second": 6, "inner": 6, "other": 9, "from_library": 5}
    assert kernels_in_graphs(lab) == lab.ledger().of_kind("graph kernel") == expected


def test_a_graph_captured_outside_the_window_is_known_inside_it(lab):
    lab.scenario("capture_while_stopped")
    assert lab.assert_matches_ledger().counts() == {"[CUDA graph] warm-up (1 kernel)": 2}


def test_processes_share_graph_rows(lab):
    lab.run("sh", "-c", f"{SCENARIO} graph_rows; {SCENARIO} graph_rows")
    assert lab.assert_matches_ledger().counts()["[CUDA graph] decode (3 kernels)"] == 10
