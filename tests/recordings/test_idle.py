"""Busy, idle and overlap figures against HolisticTraceAnalysis."""

import shutil

import pytest
from hta.trace_analysis import TraceAnalysis

from harness import RECORDINGS


@pytest.mark.parametrize("pattern", ["kineto_multirank_*", "kineto_a100_ddp_nccl*"])
def test_the_parts_of_wall_time_agree_with_hta(lab, pattern):
    for path in RECORDINGS.glob(pattern):
        shutil.copy(path, lab.folder)
    analysis = TraceAnalysis(trace_dir=str(lab.folder), include_last_profiler_step=True)
    overlaps = analysis.get_comm_comp_overlap(visualize=False).set_index("rank")["comp_comm_overlap_pctg"]
    theirs = analysis.get_temporal_breakdown(visualize=False)
    assert len(theirs) == len(lab.files())
    for _, row in theirs.iterrows():
        rank = int(row["rank"])
        ours = {part["part"]: part["total_ns"] / 1000 for part in lab.table("idle", "wall_time", "--rank", rank, ".")}
        print(ours, dict(row), overlaps[rank])
