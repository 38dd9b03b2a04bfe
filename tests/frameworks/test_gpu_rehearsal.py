"""Runs what the simulator can carry of `make test-gpu`, so that a real GPU's time is not lost to a typo."""

import json
import re
import subprocess
import sys
import tarfile

from harness import BUILD, ENVIRONMENTS, GSHIM, ROOT
from ledger import table_name

PYTORCH = ENVIRONMENTS / "pytorch/bin/python"
TOOLKIT = ENVIRONMENTS / "cuda13/bin"
CHECK = [sys.executable, "-B", ROOT / "tests/gpu/run.py", BUILD, "--python", PYTORCH, "--results", "results"]


def write_trace(lab, name, more=(), slowdown=1):
    """A trace in torch.profiler's format, made from the ledger, since CUPTI does not start on the simulator."""
    stop = "import torch; torch.cuda.synchronize(); torch.cuda.profiler.stop()"
    script = f"{stop}; import runpy; runpy.run_path('{ROOT}/tests/gpu/workload.py')"
    lab.clear_ledger()
    lab.run(PYTORCH, "-B", "-c", script, name, preload=(), driver=10020)
    events = [*more]
    for row in lab.ledger().work:
        category = {"kernel": "kernel", "copy": "gpu_memcpy", "memset": "gpu_memset"}[row.kind]
        title = f"Memcpy {row.name} (Pageable -> Device)" if row.kind == "copy" else table_name(row)
        events += [{"cat": category, "name": title, "dur": slowdown * row.nanoseconds / row.count / 1000}] * row.count
    events = [{**event, "ts": 1e6 * at} for at, event in enumerate(events)]
    (lab.folder / f"{name}.json").write_text(json.dumps({"traceEvents": events}))


def rehearse(lab, *parts, **settings):
    return lab.run(
        *CHECK, "--nvcc", TOOLKIT / "nvcc", "--rehearse", ".", "--only", *parts, preload=(), **settings
    ).stdout


def test_the_pytorch_workloads_agree_with_the_truth(lab):
    workloads = ["lenet", "transformer", "streams"]
    for name in workloads:
        write_trace(lab, name)
    report = rehearse(lab, "doctor", *workloads, "graph", "compiled", driver=10020, status=None)
    assert report.count("ok     counts equal torch.profiler's") == report.count("A step: plain") == 3
    assert report.count("NOT RUN") == 2
    # The simulator runs in real time, so a busy machine can spoil times.
    assert all(
        re.search("means are within|corrected times|doctor", line) for line in re.findall("(?m)^Failed: .*", report)
    )
    assert (lab.folder / "results/report.txt").read_text() == report
    with tarfile.open(lab.folder / "results/logs.tar.gz") as archive:
        assert {"logs/lenet.bin", "logs/lenet.json"} <= set(archive.getnames())


def test_a_missing_kernel_and_wrong_times_fail(lab):
    write_trace(lab, "lenet", [{"cat": "kernel", "name": "missed", "dur": 1}], slowdown=10)
    report = rehearse(lab, "lenet", driver=10020, status=1)
    assert "differs: missed" in report
    assert re.search(r"FAILED \d+ of \d+ kernels' means", report)


def test_the_native_parts_run(lab):
    report = rehearse(lab, "demo", "nvcc", "questions")
    assert "Rehearsed, which is not a pass" in report
    assert report.count("was built, but its runtime") == 2
    assert "from a global thread, cuEventQuery of the stream's older event gives 900" in report
    assert "from a relaxed thread, cuEventQuery of the stream's older event gives 0; the capture ends with 0" in report
    assert re.search(r"With 0 events each, 10\d\d launches", report)


def test_nvidias_assembler_accepts_the_embedded_kernels(lab):
    doctor = re.search(rb"\.version 6\.0\n[^\0]*timed_spin[^\0]*", GSHIM.read_bytes()).group()
    for ptx in (doctor, lab.run(BUILD / "tests/questions", "ptx", preload=()).stdout.encode()):
        (lab.folder / "kernel.ptx").write_bytes(ptx)
        subprocess.run(
            [TOOLKIT / "ptxas", "-arch=sm_90", "kernel.ptx", "-o", "kernel.cubin"], cwd=lab.folder, check=True
        )


def test_without_a_real_gpu_it_claims_no_pass(lab):
    for driver in (None, 13020):
        ran = lab.run(*CHECK, preload=(), driver=driver, status=77, CUDA_VISIBLE_DEVICES="")
        assert "This is not a pass" in ran.stdout
