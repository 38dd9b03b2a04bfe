"""The Chrome trace's structure. tests/viewers has the programs that read it."""

import gzip
import json
from collections import Counter, defaultdict
from decimal import Decimal

import pytest

pytestmark = pytest.mark.reader


def export(lab, *arguments):
    lab.report("export", "--format", "chrome", "-f", "-o", "trace.json.gz", *arguments)
    return json.loads(gzip.decompress((lab.folder / "trace.json.gz").read_bytes()), parse_float=Decimal)["traceEvents"]


def assert_as_perfetto_needs(events):
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append((event["ts"], event["ts"] + event["dur"]))
    for slices in tracks.values():
        ends = []
        for start, end in sorted(slices, key=lambda each: (each[0], -each[1])):
            while ends and ends[-1] <= start:
                ends.pop()
            assert not ends or end <= ends[-1]
            ends.append(end)
    flows = defaultdict(list)
    for event in events:
        if event["ph"] in "sf":
            assert any(start <= event["ts"] <= end for start, end in tracks[event["pid"], event["tid"]])
            flows[event["cat"], event["id"]].append((event["ts"], event["ph"]))
    assert all(
        sorted(ends, key=lambda end: (end[0], end[1] == "f"))[0][1] == "s" and len(ends) == 2 for ends in flows.values()
    )
    return Counter(category for category, _ in flows)


@pytest.mark.parametrize("scenario", [["mixed_work"], ["nvtx_forms"], ["profiler_switch"], ["random_program", 4, 2]])
def test_slices_nest_and_the_trace_reads_back(lab, scenario):
    lab.scenario(*scenario, SIM_DEVICES=2)
    assert assert_as_perfetto_needs(export(lab))["ac2g"] == lab.summary().quality.timed

    def rows(file):
        return {row["name"]: (row["calls"], row["total_ns"]) for row in lab.json(file)["activity"]}

    assert rows("trace.json.gz") == rows("log.bin")


def test_arrows_from_forward_to_backward_and_names_that_stay_text(lab):
    name = 'a "range" \\ é\x1b'
    forward = (name, ("aten::mm, seq = 4, op_id = 1, sizes = [[2, 3], [3, 4]]", "gemm"))
    lab.scripted([forward], [("MmBackward0, seq = 4, op_id = 2", "gemm")])
    events = export(lab)
    assert assert_as_perfetto_needs(events) == {"ac2g": 2, "fwdbwd": 1}
    named = {event["name"]: event for event in events}
    assert named[name]["cat"] == "user_annotation"
    assert (named["aten::mm"]["cat"], named["aten::mm"]["args"]["Input Dims"]) == ("cpu_op", [[2, 3], [3, 4]])
    assert [event["name"] for event in export(lab, "--range", "aten::mm") if event.get("cat") == "kernel"] == ["gemm"]


def test_processes_keep_their_own_tracks_and_ranks_their_own_files(lab):
    for rank in (0, 1):
        lab.scenario("launches", 3 + rank, GSHIM_RUN="abc", RANK=rank)
    assert assert_as_perfetto_needs(export(lab)) == {"ac2g": 7}
    lab.report("export", "--format", "chrome", "--per-rank", "--gzip", "-o", "ranks")
    assert [lab.summary(f"ranks/rank-{rank}.json.gz").quality.seen for rank in (0, 1)] == [3, 4]
    assert [row["calls"] for row in lab.json("ranks")["ranks"]] == [3, 4]
    assert "exists; -f replaces it" in lab.report(
        "export", "--format", "chrome", "--per-rank", "--gzip", "-o", "ranks", status=1
    )
