"""gshim against what the real nvprof prints."""

import csv
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import ENVIRONMENTS, RECORDINGS, ROOT, SCENARIO

NVPROF = ENVIRONMENTS / "nvprof/bin/nvprof"
EXPECTED = RECORDINGS / "expected"
DATABASES = {
    "nvprof_v100_pyprof_lm": RECORDINGS / "nvprof_v100_pyprof_lm.nvvp",
    "nvprof_titanx_tensorflow": RECORDINGS / "nvprof_titanx_tensorflow.nvvp",
    "nvprof_synthetic": EXPECTED / "nvprof_synthetic/two_gpu_nvtx.nvvp",
}
MODES = {
    "summary": [],
    "per-gpu": ["--print-summary-per-gpu"],
    "gpu-trace": ["--print-gpu-trace"],
    "api-trace": ["--print-api-trace"],
    "merged": ["--print-gpu-trace", "--print-api-trace"],
    "gpu-summary": ["--print-gpu-summary"],
    "api-summary": ["--print-api-summary"],
}


def nvprof(path, *flags):
    return subprocess.run([NVPROF, "-i", path, *flags], capture_output=True, text=True, check=True).stderr


def gshim(lab, path, *flags):
    text = lab.gshim("run", "-i", path, "--ranges", "all", *flags).stderr
    return re.split(r"(?m)^======== (?:Start counts|Profiling application|Profiling \d+ processes)", text)[0]


def tables(text, as_csv=False):
    """The lines, without the legend, and with each run of rows that tie on time sorted."""
    lines, tied, section = [], [], ""
    for line in text.splitlines():
        if not line or line.startswith(("Regs:", "SSMem:", "DSMem:", "SrcMemType:", "DstMemType:")):
            continue
        if as_csv and re.match(r'"(Range:|GPU activities|API calls)",', line):
            key, row = line.split(",")[:3], line
        elif re.match(r"(?: {16}| *(?:Range|GPU activities|API calls):) +[\d.]+%? ", line):
            section = line[:16].strip() or section
            key, row = [section, line[16:35]], section + line[16:]
        else:
            key, row = None, re.sub(r"(  cu\w+ \(.{230}).*", r"\1", line)  # nvprof cuts a launch's long name
        if key is None or (tied and tied[0][0] != key):
            lines += [each for _, each in sorted(tied)]
            tied = []
        if key is None:
            lines.append(row)
        else:
            tied.append((key, row))
    return lines + [each for _, each in sorted(tied)]


@pytest.mark.parametrize("style", [[], ["--csv"], ["-u", "us"], ["-u", "col"], ["--csv", "-u", "ms"]], ids=" ".join)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", DATABASES)
def test_every_mode_equals_the_real_nvprofs_byte_for_byte(lab, name, mode, style):
    copy = lab.folder / "copy.nvvp"  # nvprof opens its input for writing
    copy.write_bytes(DATABASES[name].read_bytes())
    flags = [*MODES[mode], *style, "--demangling", "off"]
    ours = gshim(lab, DATABASES[name], *flags).replace('""', '"')  # nvprof does not escape quotes
    assert tables(ours, "--csv" in style) == tables(nvprof(copy, *flags), "--csv" in style)


@pytest.mark.parametrize("path", sorted(EXPECTED.glob("nvprof_*/*.mangled.txt")), ids=str)
def test_the_stored_outputs(lab, path):
    ours = gshim(lab, DATABASES[path.parent.name], *MODES[path.name.split(".")[0]], "--demangling", "off")
    assert tables(ours) == tables(path.read_text())


@pytest.mark.parametrize(("table", "count"), [("RUNTIME", 486), ("DRIVER", 783)])
def test_every_api_number_has_nvprofs_name(lab, table, count):
    path = lab.folder / "calls.nvvp"
    path.write_bytes(DATABASES["nvprof_synthetic"].read_bytes())
    with closing(sqlite3.connect(path)) as database, database:
        rows = [
            (number, 2 * 10**18 + number * 10, 2 * 10**18 + number * 10 + 5, 1000 + number)
            for number in range(1, count + 1)
        ]
        database.executemany(f"INSERT INTO CUPTI_ACTIVITY_KIND_{table} VALUES(NULL, ?, ?, ?, 1, 1, ?, 0)", rows)
    ours, theirs = (
        [row[-2] for row in csv.reader(text.splitlines()) if len(row) > 3][-count:]
        for text in (gshim(lab, path, "--print-api-trace", "--csv"), nvprof(path, "--print-api-trace", "--csv"))
    )
    assert (len(ours), ours) == (count, theirs)


def assert_nvprof_reads_the_export_as_gshim_reads_the_log(lab):
    for mode in ("summary", "per-gpu", "gpu-trace", "api-trace"):
        flags = [*MODES[mode], "--demangling", "off"]
        ours = tables(gshim(lab, "out.nvvp.bin", *flags))
        assert len(ours) > 10
        assert tables(nvprof(lab.folder / "out.nvvp", *flags)) == ours


def test_the_real_nvprof_reads_the_export_of_lenet(lab):
    python = ENVIRONMENTS / "pytorch/bin/python"
    lab.gshim("run", "-o", "out.nvvp", python, ROOT / "scripts/lenet.py", driver=10020)
    assert lab.summary("out.nvvp").counts() == lab.ledger().counts()
    assert_nvprof_reads_the_export_as_gshim_reads_the_log(lab)


def test_the_real_nvprof_reads_ranges_and_peer_copies(lab):
    lab.gshim("run", "-o", "out.nvvp", SCENARIO, "mixed_work", SIM_DEVICES=2)
    assert_nvprof_reads_the_export_as_gshim_reads_the_log(lab)
