"""Busy, idle and overlap figures against HolisticTraceAnalysis."""

import gzip
import json
import math

import pytest
from hta.trace_analysis import TraceAnalysis

from harness import RECORDINGS


def rounded_as_by_hta(event):
    """It rounds starts up and ends down to whole us, which takes 1 us from the average kernel."""
    if "dur" not in event:
        return event
    start = math.ceil(event["ts"])
    return {**event, "ts": start, "dur": max(0, math.floor(event["ts"] + event["dur"]) - start)}


@pytest.mark.parametrize(("pattern", "ranks"), [("kineto_multirank_*", 2), ("kineto_a100_ddp_nccl*", 1)])
def test_busy_idle_and_overlap_agree_with_hta(lab, pattern, ranks):
    for path in RECORDINGS.glob(pattern):
        trace = json.loads(gzip.decompress(path.read_bytes()))
        trace["traceEvents"] = [rounded_as_by_hta(event) for event in trace["traceEvents"]]
        (lab.folder / path.stem).write_text(json.dumps(trace))
    analysis = TraceAnalysis(trace_dir=str(lab.folder), include_last_profiler_step=True)
    overlaps = analysis.get_comm_comp_overlap(visualize=False).set_index("rank")["comp_comm_overlap_pctg"]
    breakdown = analysis.get_temporal_breakdown(visualize=False).set_index("rank")
    assert len(breakdown) == ranks
    for rank, theirs in breakdown.iterrows():
        result = json.loads(lab.report("idle", "--json", "--rank", rank, "."))
        ours = {part["part"]: part["total_ns"] / 1000 for part in result["wall_time"]}
        gpu = result["devices"][0]
        assert [
            ours["compute"] + ours["overlapped"],
            ours["communication"] + ours["copies"],
            (gpu["active_ns"] - gpu["busy_ns"]) / 1000,
            100 * ours["overlapped"] / (ours["overlapped"] + ours["communication"]),
        ] == pytest.approx(
            [*theirs[["compute_time(us)", "non_compute_time(us)", "idle_time(us)"]], overlaps[rank]], rel=0.01
        )
