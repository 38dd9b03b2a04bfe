"""Prints the shim's costs, each beside a baseline from the same run. Usage: run.py BUILD_FOLDER"""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1]).resolve()
SHIM = {"LD_PRELOAD": str(BUILD / "libgshim.so")}
LAUNCHES = 1_000_000


def environment(settings):
    return {"LD_LIBRARY_PATH": str(BUILD / "sim/13020"), "GSHIM_QUIET": "1", **settings}


def run(*command, **settings):
    return subprocess.run(
        list(map(str, command)), env=environment(settings), check=True, capture_output=True, text=True
    )


def require_nothing_lost():
    quality = run(BUILD / "gshim-summary").stdout
    if not re.search(r"Quality: ([\d,]+) operations seen, \1 timed, 0 dropped", quality) or "Warning" in quality:
        sys.exit(f"the figure would be wrong, since the shim did not keep up:\n{quality}")


def step_ns(kind, profile, **settings):
    times = []
    for _ in range(3):
        times.append(float(run(BUILD / "tests/bench-launches", kind, SIM_PROFILE=profile, **settings).stdout))
        if settings == SHIM:
            require_nothing_lost()
    return statistics.median(times)


def seconds(*command, repeats, **settings):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        os.waitpid(os.posix_spawn(command[0], command, environment(settings), file_actions=QUIET), 0)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


QUIET = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]


def row(what, figure, baseline):
    print(f"{what:<44}{figure:>16}   {baseline}", flush=True)


def added(what, with_shim, without, baseline, unit="ns"):
    row(what, f"{with_shim - without:+,.0f} {unit}", f"{baseline}: {without:,.0f} {unit}")


def bytes_per_launch(**settings):
    run(BUILD / "tests/scenario", "launches", LAUNCHES // 4, 1, "a", "bb", "ccc", "dddd", **SHIM, **settings)
    return Path("log.bin").stat().st_size / LAUNCHES


def peak_mib(*command, **settings):
    child = os.posix_spawn(command[0], list(map(str, command)), environment(settings), file_actions=QUIET)
    peak = 0
    # Not the rusage of the child: that starts from this process's own peak.
    while os.waitpid(child, os.WNOHANG)[0] == 0:
        found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child}/status").read_text())
        peak = int(found.group(1)) if found else peak
        time.sleep(0.002)
    return peak / 1024


def ms_lost_to_a_kill(delay):
    program = subprocess.Popen([BUILD / "tests/scenario", "launches_for_ever", "1"], env=environment(SHIM))
    time.sleep(delay)
    killed = time.time_ns()
    program.kill()
    program.wait()
    events = map(json.loads, run(BUILD / "tests/dump-events").stdout.splitlines())
    return (killed - max(event["launched"] for event in events if event.get("timed"))) / 1e6


def timed_share(threads):
    run(BUILD / "tests/scenario", "launches", LAUNCHES // threads, threads, **SHIM)
    return int(re.search(r"([\d,]+) timed", run(BUILD / "gshim-summary").stdout).group(1).replace(",", "")) / LAUNCHES


def main():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"Simulated driver; {processor.group(1) if processor else os.uname().machine}, {os.cpu_count()} cores\n")
    row("", "gshim", "baseline")
    added(
        "The shim's own time per launch",
        step_ns("launch", "free", **SHIM),
        step_ns("by-hand", "free"),
        "the same driver calls by hand",
    )
    added(
        "Time per launch, modelled events included",
        step_ns("launch", "x86", **SHIM),
        step_ns("launch", "x86"),
        "no shim",
    )
    added(
        "NVTX push and pop with a PyTorch label", step_ns("range", "free", **SHIM), step_ns("range", "free"), "no tool"
    )
    off = step_ns("launch", "free", GSHIM_FROM_START="off", **SHIM)
    added("A launch while recording is off", off, step_ns("launch", "free"), "no shim")
    start, plain_start = (1e6 * seconds("/bin/true", repeats=500, **settings) for settings in (SHIM, {}))
    added("Start of a process that never uses CUDA", start, plain_start, "no shim", "us")

    chance = random.Random(1)
    lost = max(ms_lost_to_a_kill(chance.uniform(0.1, 0.2)) for _ in range(30))
    row("Timed work lost to SIGKILL, worst of 30", f"{lost:.0f} ms", "")
    launches = [BUILD / "tests/scenario", "launches", LAUNCHES]
    added("Peak memory in a million launches", peak_mib(*launches, **SHIM), peak_mib(*launches), "no shim", "MiB")

    one, eight = (timed_share(threads) for threads in (1, 8))
    row("Launches timed, eight threads flat out", f"{eight:.0%}", f"one thread: {one:.0%}")

    untimed = bytes_per_launch(GSHIM_TIMING="off")
    row("Log size per timed launch", f"{bytes_per_launch():.1f} bytes", f"with timing off: {untimed:.1f} bytes")
    require_nothing_lost()
    summary = LAUNCHES / seconds(str(BUILD / "gshim-summary"), repeats=5)
    checksum = LAUNCHES / seconds("/usr/bin/cksum", "log.bin", repeats=5)
    row(
        "Launches summarised per second",
        f"{summary / 1e6:.1f} million",
        f"cksum of the file: {checksum / 1e6:.0f} million",
    )


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    main()
