"""Checks binaries built elsewhere on a real GPU, against torch.profiler. It needs no network."""

import argparse
import csv
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEMO_OPERATIONS = 380
NO_GPU = 77


class Check:
    def __init__(self, build, results):
        self.build = build
        self.results = results
        self.failures = []

    def report(self, text):
        print(text, flush=True)
        with (self.results / "report.txt").open("a") as file:
            print(text, file=file)

    def expect(self, holds, what):
        self.report(f"{'ok    ' if holds else 'FAILED'} {what}")
        if not holds:
            self.failures.append(what)

    def run(self, *command, log=None, **settings):
        if log:
            settings.update(LD_PRELOAD=str(self.build / "libgshim.so"), GSHIM_OUTPUT=str(self.results / log))
        finished = subprocess.run(
            command, env={**os.environ, **settings}, capture_output=True, text=True, timeout=150, check=False
        )
        if finished.returncode != 0:
            self.report(f"FAILED {' '.join(map(str, command))}: exit {finished.returncode}\n{finished.stderr}")
            sys.exit(1)
        return finished.stdout

    def summary(self, log, *options):
        return self.run(self.build / "gshim", "summary", self.results / log, *options)

    def gpu_rows(self, log, demangling):
        rows = csv.DictReader(self.summary(log, "--csv", "-u", "us", "--demangling", demangling).splitlines())
        return [row for row in rows if row["Type"] == "GPU activities"]

    def expect_whole(self, log, operations=r"[\d,]+"):
        text = self.summary(log, "--ranges", "none")
        self.report(text)
        whole = re.search(rf"Quality: ({operations}) operations seen, \1 timed, 0 dropped", text)
        self.expect(whole and "Warning" not in text, f"{log}: every operation is timed, with no warning")


def read_trace(path):
    """Each row's durations in us, under gshim's name for it."""
    durations = defaultdict(list)
    trace = json.loads(path.read_text())
    for event in trace["traceEvents"] if isinstance(trace, dict) else trace:
        name = {
            "kernel": event.get("name"),
            "gpu_memcpy": f"[CUDA memcpy {event.get('name', '')[7:11]}]",
            "gpu_memset": "[CUDA memset]",
        }.get(event.get("cat"))
        if name:
            durations[name].append(event["dur"])
    return durations


def compare(check, reference):
    check.expect(reference, "torch.profiler recorded GPU work")
    unmatched = dict(reference)
    wrong_counts, excesses = [], []
    check.report(f"{'calls':>7}{'torch':>7}{'mean us':>10}{'torch':>10}  name")
    for row, raw in zip(check.gpu_rows("lenet.bin", "on"), check.gpu_rows("lenet.bin", "off")):
        # Kineto leaves the longest names mangled.
        durations = unmatched.pop(row["Name"], None) or unmatched.pop(raw["Name"], [])
        mean, true_mean = float(row["Avg"] or "nan"), statistics.mean(durations or [float("nan")])
        check.report(f"{row['Calls']:>7}{len(durations):>7}{mean:>10.2f}{true_mean:>10.2f}  {row['Name'][:100]}")
        if int(row["Calls"]) != len(durations):
            wrong_counts.append(row["Name"])
        elif not row["Name"].startswith("[CUDA"):
            excesses.append(mean - true_mean)
    differing = wrong_counts + list(unmatched)
    check.expect(
        not differing, "counts equal torch.profiler's" + "".join(f"\n       differs: {name}" for name in differing)
    )
    # A pair of events holds a few us of floor and, on an idle stream, the launch call.
    excess = statistics.median(excesses or [float("nan")])
    check.expect(0 <= excess <= 30, f"the median kernel reads {excess:.2f} us longer than in torch.profiler (0 to 30)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--results", type=Path, help="for the report and logs (BUILD/gpu-results)")
    parser.add_argument(
        "--rehearse", type=Path, metavar="TRACE", help="use this trace, and accept the simulated driver"
    )
    options = parser.parse_args()
    build = options.build.resolve()
    demo = build / "tests/demo"
    if not all(path.exists() for path in (demo, build / "gshim", build / "libgshim.so")):
        sys.exit("Nothing was checked: run `make gpu-binaries` first, here or elsewhere.")
    probe = subprocess.run([demo, "--probe"], capture_output=True, text=True, check=False)
    if probe.returncode != 0 or (probe.stdout.startswith("Simulated") and not options.rehearse):
        print(f"No real GPU was found, so nothing was checked. This is not a pass.\n{probe.stderr}".strip())
        sys.exit(NO_GPU)

    check = Check(build, (options.results or build / "gpu-results").resolve())
    check.results.mkdir(parents=True, exist_ok=True)
    (check.results / "report.txt").write_text("")
    check.report(f"GPU: {probe.stdout.strip()}")
    check.expect(check.run(demo) == check.run(demo, log="demo.bin"), "the demo prints the same under the shim")
    check.expect_whole("demo.bin", DEMO_OPERATIONS)

    trace = check.results / "torch-trace.json"
    if options.rehearse:
        shutil.copy(options.rehearse, trace)
    else:
        check.run(options.python, HERE / "workload.py", trace)
    check.run(options.python, HERE / "workload.py", log="lenet.bin", GSHIM_FROM_START="off")
    check.expect_whole("lenet.bin")
    compare(check, read_trace(trace))
    verdict = "FAILED" if check.failures else "Rehearsed, which is not a pass" if options.rehearse else "Passed"
    check.report(f"{verdict}. The report and logs are in {check.results}")
    sys.exit(1 if check.failures else 0)


if __name__ == "__main__":
    main()
