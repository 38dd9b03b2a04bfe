"""The aarch64 archive, unpacked in a folder of its own and run under emulation."""

import os
import re
import subprocess
import tarfile

import pytest

from harness import BUILD, ENVIRONMENTS, ROOT
from stacks import assert_stacks_equal_pythons_own

ARM = BUILD / "aarch64"
SYSTEM = "/usr/aarch64-linux-gnu"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-xf", ROOT / os.environ["ARCHIVE"], "-C", folder], check=True)
    return next(folder.iterdir())


def on_board(lab, *command, preload=(), page_bytes=4096, libraries=(), **settings):
    """On a Nano's processor. With large pages, qemu 7.2 faults in the vector instructions of its default one."""
    qemu = [
        "qemu-aarch64",
        "-cpu",
        "cortex-a57",
        "-L",
        SYSTEM,
        "-p",
        page_bytes,
        "-E",
        "LD_PRELOAD=" + ":".join(map(str, preload)),
    ]
    return lab.run(*qemu, *command, preload=(), driver=None, libraries=[ARM / "sim/10020", *libraries], **settings)


def test_it_holds_the_manuals_and_licences_and_nothing_of_nvidias(release):
    with tarfile.open(ROOT / os.environ["ARCHIVE"]) as archive:
        names = {name.split("/", 1)[-1] for name in archive.getnames()}
    assert {"bin/gshim-summary", "share/man/man1/gshim-layers.1", "share/doc/gshim/licences/libsqlite3.txt"} <= names
    assert [name for name in names if re.search(r"\.(so|a|h)\b", name)] == ["lib/libgshim.so"]


@pytest.mark.parametrize("page_bytes", [4096, 65536])
def test_a_log_from_the_board_reads_the_same_here(lab, release, page_bytes):
    settings = {"SIM_DEVICES": 2, "GSHIM_STACKS": "native", "page_bytes": page_bytes}
    # By name: with large pages, qemu 7.2 cannot read a path from the loader's first heap.
    preload, settings["libraries"] = ["libgomp.so.1", "libgshim.so"], [release / "lib"]
    on_board(lab, ARM / "tests/scenario", "random_program", 1, 2, preload=preload, **settings)
    lab.assert_matches_ledger()
    for report in (["summary", "--print-gpu-trace", "--raw"], ["summary"], ["layers"], ["idle"], ["memory"]):
        there = on_board(lab, release / "bin/gshim", *report, "--csv", "-u", "ns", page_bytes=page_bytes).stdout
        here = lab.report(*report, "--csv", "-u", "ns")
        # The board has no libdw, so its places are offsets.
        assert [line.split(',"')[:2] for line in there.splitlines()] == [
            line.split(',"')[:2] for line in here.splitlines()
        ]
        assert report[0] in ("idle", "memory") or there == here


def test_its_tools_read_and_write_databases(lab, release):
    lab.scenario("launches", 5)
    on_board(lab, release / "bin/gshim", "export", "--format", "nvprof", "-o", "out.nvvp")
    assert "5 operations seen" in on_board(lab, release / "bin/gshim-summary", "out.nvvp").stdout


def test_python_stacks(lab, release):
    root = ENVIRONMENTS.parent / "debian/python-aarch64"
    libraries = [root / "lib/aarch64-linux-gnu", root / "usr/lib/aarch64-linux-gnu"]

    def run(*script, **settings):
        settings.update(preload=[release / "lib/libgshim.so"], libraries=libraries, PYTHONHOME=root / "usr")
        return on_board(lab, root / "usr/bin/python3.11", "-B", *script, **settings)

    assert_stacks_equal_pythons_own(lab, run)


def test_its_thread_local_data_is_a_few_words(release):
    headers = subprocess.check_output(["readelf", "-lW", release / "lib/libgshim.so"], text=True)
    assert int(re.search(r" TLS( +\S+){4} +(\S+)", headers).group(2), 16) <= 32
