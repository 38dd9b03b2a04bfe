"""Checks binaries built elsewhere on a real GPU, against torch.profiler. It needs no network."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import traceback
from pathlib import Path

from compare import compare, read_trace

HERE = Path(__file__).resolve().parent
WORKLOADS = ["lenet", "transformer", "streams", "graph", "compiled"]
SECONDS = 450  # for all parts together
NO_GPU = 77


class PartFailed(Exception):
    pass


class Check:
    def __init__(self, options, results, scratch):
        self.options, self.results, self.scratch, self.logs = options, results, scratch, scratch / "logs"
        self.build = options.build.resolve()
        self.deadline = time.monotonic() + SECONDS
        self.failures, self.skipped = [], []

    def report(self, text):
        print(text, flush=True)
        with (self.results / "report.txt").open("a") as file:
            print(text, file=file)

    def expect(self, holds, what):
        self.report(f"{'ok    ' if holds else 'FAILED'} {what}")
        if not holds:
            self.failures.append(what)

    def skip(self, reason):
        self.report(f"NOT RUN: {reason}")
        self.skipped.append(reason)

    def run(self, *command, log=None, **settings):
        if log:
            settings.update(LD_PRELOAD=str(self.build / "libgshim.so"), GSHIM_OUTPUT=str(self.logs / log))
        # The doctor's calibration serves this run alone.
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.scratch), **settings}
        limit = max(1, min(150, self.deadline - time.monotonic()))
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=limit, check=False)
        if done.returncode != 0:
            raise PartFailed(f"{' '.join(map(str, command))}: exit {done.returncode}\n{done.stdout}{done.stderr}")
        return done.stdout

    def summary(self, log, *options):
        return self.run(self.build / "gshim", "summary", self.logs / log, *options)

    def expect_whole(self, log, operations=r"[\d,]+"):
        text = self.summary(log, "--ranges", "none", "--limit", "8")
        self.report("\n".join(line[:200] for line in text.splitlines()))
        whole = re.search(rf"Quality: ({operations}) operations seen, \1 timed, 0 dropped", text)
        self.expect(whole and "Warning" not in text, f"{log}: every operation is timed, with no warning")

    def expect_unharmed(self, program, operations, **settings):
        log = f"{program.name}.bin"
        same = self.run(program, **settings) == self.run(program, log=log, **settings)
        self.expect(same, f"{program.name} prints the same under the shim")
        self.expect_whole(log, operations)

    def part(self, name, body, *arguments):
        """One part's failure must not cost the others their time on the GPU."""
        if self.options.only and name.split()[0] not in self.options.only:
            return
        self.report(f"\n== {name}")
        try:
            body(self, *arguments)
        except (PartFailed, subprocess.TimeoutExpired) as error:
            self.expect(False, f"{name}: {error}")
        except Exception:
            self.expect(False, f"{name}: {traceback.format_exc()}")


def doctor(check):
    check.report(check.run(check.build / "gshim", "doctor", "--device", "0"))


def demo(check):
    check.expect_unharmed(check.build / "tests/demo", 380)


def nvcc_program(check, runtime):
    nvcc = shutil.which(check.options.nvcc) or shutil.which("/usr/local/cuda/bin/nvcc")
    if not nvcc:
        return check.skip("nvcc was not found")
    program, toolkit = check.scratch / f"nvcc-{runtime}", Path(nvcc).resolve().parents[1]
    check.run(nvcc, f"-cudart={runtime}", HERE / "program.cu", "-o", program)
    if check.options.rehearse:
        return check.skip(f"{program.name} was built, but its runtime starts only on NVIDIA's driver")
    libraries = filter(None, [os.environ.get("LD_LIBRARY_PATH"), f"{toolkit}/lib64", f"{toolkit}/lib"])
    check.expect_unharmed(program, 203, LD_LIBRARY_PATH=":".join(libraries))


def workload(check, name):
    def run(*arguments, **settings):
        output = check.run(check.options.python, "-B", HERE / "workload.py", name, *arguments, **settings)
        return json.loads(output.splitlines()[-1])

    trace, log = check.logs / f"{name}.json", f"{name}.bin"
    theirs = run(trace)
    if "unavailable" in theirs:
        return check.skip(theirs["unavailable"])
    if check.options.rehearse:
        shutil.copy(check.options.rehearse / trace.name, trace)
    ours = run(log=log, GSHIM_FROM_START="off")
    check.expect_whole(log)
    compare(check, log, read_trace(trace))
    times = {"plain": theirs["before"], "gshim, not recording": ours["before"], "gshim": ours["during"]}
    times["torch.profiler"] = theirs["during"]
    check.report("A step: " + "; ".join(f"{what} {1e6 * seconds:.0f} us" for what, seconds in times.items()))


def question(check, topic):
    check.report(check.run(check.build / "tests/questions", topic).rstrip())


def run_parts(check):
    check.part("doctor", doctor)
    check.part("demo", demo)
    for runtime in ("static", "shared"):
        check.part(f"nvcc -cudart={runtime}", nvcc_program, runtime)
    for topic in check.run(check.build / "tests/questions").split():
        check.part(f"questions on {topic}", question, topic)
    for name in WORKLOADS:
        check.part(name, workload, name)


def verdict_of(check):
    if check.failures:
        return "FAILED"
    if check.options.rehearse:
        return "Rehearsed, which is not a pass"
    return "Only some parts were run, and those passed" if check.skipped or check.options.only else "Passed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch")
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument("--results", type=Path, help="for report.txt and logs.tar.gz (BUILD/gpu-results)")
    parser.add_argument("--only", nargs="+", choices=["doctor", "demo", "nvcc", "questions", *WORKLOADS])
    parser.add_argument("--rehearse", type=Path, metavar="FOLDER", help="accept the simulator, and use these traces")
    options = parser.parse_args()
    if not all((options.build / name).exists() for name in ("tests/demo", "tests/questions", "gshim", "libgshim.so")):
        sys.exit("Nothing was checked: run `make gpu-binaries` first, here or elsewhere.")
    probe = subprocess.run([options.build / "tests/demo", "--probe"], capture_output=True, text=True, check=False)
    if probe.returncode != 0 or (probe.stdout.startswith("Simulated") and not options.rehearse):
        print(f"No real GPU was found, so nothing was checked. This is not a pass.\n{probe.stderr}".strip())
        sys.exit(NO_GPU)

    kept = (options.results or options.build / "gpu-results").resolve()
    kept.mkdir(parents=True, exist_ok=True)
    (kept / "report.txt").write_text("")
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(options, kept, Path(scratch))
        check.logs.mkdir()
        check.report(f"GPU: {probe.stdout.strip()}")
        run_parts(check)
        with tarfile.open(kept / "logs.tar.gz", "w:gz") as archive:
            archive.add(check.logs, "logs")
    check.report("".join(f"\nFailed: {failure.splitlines()[0]}" for failure in check.failures))
    check.report(f"{verdict_of(check)}. The report and logs are in {kept}")
    sys.exit(1 if check.failures else 0)


if __name__ == "__main__":
    main()
