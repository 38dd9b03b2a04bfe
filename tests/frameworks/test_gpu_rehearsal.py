"""Runs what the simulator can carry of `make test-gpu`, so that a real GPU's time is not lost to a typo."""

import json
import sys

from harness import BUILD, ENVIRONMENTS, ROOT
from ledger import table_name

PYTORCH = ENVIRONMENTS / "pytorch/bin/python"
CHECK = [sys.executable, ROOT / "tests/gpu/run.py", BUILD, "--python", PYTORCH, "--results", "results"]
WORKLOAD = ROOT / "tests/gpu/workload.py"


def trace_of_the_window(lab):
    """A trace in torch.profiler's format, made from the ledger, since CUPTI does not start on the simulator."""
    stop = "import torch; torch.cuda.synchronize(); torch.cuda.profiler.stop()"
    lab.run(PYTORCH, "-c", f"{stop}; import runpy; runpy.run_path('{WORKLOAD}')", preload=(), driver=10020)
    events = []
    for row in lab.ledger().work:
        category = {"kernel": "kernel", "copy": "gpu_memcpy", "memset": "gpu_memset"}[row.kind]
        name = f"Memcpy {row.name} (Pageable -> Device)" if row.kind == "copy" else table_name(row)
        events += [{"cat": category, "name": name, "dur": row.nanoseconds / row.count / 1000}] * row.count
    return events


def test_the_comparison_passes_on_the_truth_and_fails_on_one_missing_kernel(lab):
    events = trace_of_the_window(lab)
    trace = lab.folder / "trace.json"
    trace.write_text(json.dumps({"traceEvents": events}))
    assert "Rehearsed, which is not a pass" in lab.run(*CHECK, "--rehearse", trace, preload=(), driver=10020).stdout
    trace.write_text(json.dumps({"traceEvents": [*events, {"cat": "kernel", "name": "missed", "dur": 1}]}))
    assert "differs: missed" in lab.run(*CHECK, "--rehearse", trace, preload=(), driver=10020, status=1).stdout


def test_the_workload_writes_a_trace(lab):
    lab.run(PYTORCH, WORKLOAD, "trace.json", preload=(), driver=10020)
    assert "aten::conv2d" in (lab.folder / "trace.json").read_text()


def test_without_a_real_gpu_it_claims_no_pass(lab):
    for driver in (None, 13020):
        ran = lab.run(*CHECK, preload=(), driver=driver, status=77, CUDA_VISIBLE_DEVICES="")
        assert "This is not a pass" in ran.stdout
