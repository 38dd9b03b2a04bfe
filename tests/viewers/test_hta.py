"""HolisticTraceAnalysis reads the Chrome trace."""

from hta.trace_analysis import TraceAnalysis


def test_hta_finds_the_same_kernel_totals(lab):
    for rank in (0, 1):
        step = [("aten::mm, op_id = 1", f"gemm_takes_{900 + 300 * rank}us"), "ncclKernel_AllReduce_takes_400us"]
        lab.scripted([(f"ProfilerStep#{at}", *step) for at in range(10)], GSHIM_RUN="abc", RANK=rank)
    lab.report("export", "--format", "chrome", "--per-rank", "--gzip", "-o", "traces")
    analysis = TraceAnalysis(trace_dir=str(lab.folder / "traces"), include_last_profiler_step=True)
    names = analysis.t.symbol_table.get_sym_table()
    for rank in (0, 1):
        events = analysis.t.get_trace(rank)
        theirs = {names[name]: group for name, group in events[events["stream"] > 0].groupby("name")}
        ours = lab.json("--print-gpu-summary", "--rank", rank)["activity"]
        assert {row["name"]: row["calls"] for row in ours} == {name: len(group) for name, group in theirs.items()}
        for row in ours:
            # It may round each start up, and each end down, to whole us.
            assert abs(row["total_ns"] / 1000 - theirs[row["name"]]["dur"].sum()) <= 2 * row["calls"]
            assert (theirs[row["name"]]["index_correlation"] > 0).all()
    assert len(analysis.get_temporal_breakdown(visualize=False)) == 2
