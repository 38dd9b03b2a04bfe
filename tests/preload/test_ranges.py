"""NVTX."""

import re

import pytest

from harness import SCENARIO, library


@pytest.mark.threads
@pytest.mark.parametrize("timing", ["on", "off"])
@pytest.mark.boards
def test_every_form_of_range_arrives(lab, timing):
    lab.scenario("nvtx_forms", GSHIM_TIMING=timing)
    assert [operation.ranges for operation in lab.events("operation")] == [
        ["outer", "registered", "wide 日😀"],
        ["outer", "wide 日😀"],
        ["outer", "crosses threads"],
        ["on worker"],
        ["never closed"],
    ]
    assert sorted((each.domain, each.label) for each in lab.events("range")) == [
        ("", ""),
        ("", "crosses threads"),
        ("", "on worker"),
        ("", "outer"),
        ("", "registered wide"),
        ("", "wide 日😀"),
        ("dömain", "registered"),
    ]
    assert [(each.domain, each.label) for each in lab.events("mark")] == [("", "mark"), ("dömain", "registered wide")]
    assert [each.label for each in lab.events("broken")] == ["never closed"]


@pytest.mark.reader
def test_the_range_summary_has_nvprofs_shape(lab):
    pid = lab.scenario("nvtx_forms").pid
    text = lab.text()
    headings = [re.sub(r"\d{2,}", "N", line.split("== ", 1)[1]) for line in text.splitlines() if '"' in line]
    main = [
        '  Thread "main thread" (id = N)',
        '    Domain "dömain"',
        '      Range "registered"',
        '    Domain "<unnamed>"',
        *(f'      Range "{label}"' for label in ["", "crosses threads", "outer", "registered wide", "wide 日😀"]),
    ]
    worker = ['  Thread "worker" (id = N)', '    Domain "<unnamed>"', '      Range "on worker"']
    assert headings in (main + worker, worker + main)  # thread ids can wrap
    assert f"=={pid}== NVTX result:\n=={pid}== Warning: Found 1 invalid range marker(s)\n" in text
    outer = text.split('Range "outer"\n')[1].split("\n\n")[0].splitlines()
    assert [(line[:16].strip(), line[37:45].strip(), line[77:]) for line in outer] == [
        ("Type", "Calls", "Name"),
        ("Range:", "1", "outer"),
        ("GPU activities:", "3", "work"),
        ("API calls:", "3", "cuLaunchKernel"),
    ]
    assert "No kernels were profiled in this range.\nNo API activities were profiled in this range.\n" in text


def test_nccl_style_ranges_balance(lab):
    lab.scenario("nvtx_payload_pop")
    assert [(each.domain, each.label) for each in lab.events("range")] == [("NCCL", "ncclCommInitRank")] * 3
    assert lab.events("broken") == []


def test_ranges_in_host_callbacks_make_no_cuda_call(lab):
    lab.scenario("nvtx_in_host_callback")
    assert [each.label for each in lab.events("range")] == ["in callback"]


def test_pytorch_labels_are_stored_as_numbers(lab):
    lab.scenario("pytorch_labels", 2000)
    ranges = lab.events("range")
    assert len({each.pattern for each in ranges}) == 3
    assert "aten::addmm, seq = 1999, op_id = 5998, sizes = [[64, 400]], input_op_ids = [(1999,0)]" in {
        each.label for each in ranges
    }
    assert lab.log.read_bytes().count(b"aten::addmm") == 1


@pytest.mark.reader
def test_operator_ranges_do_not_bury_the_table(lab):
    lab.scenario("pytorch_labels", 500)
    text = lab.text()
    assert len(text.splitlines()) < 30
    assert re.findall(r'Range "(.*)"', text) == ["train"]
    assert re.search(r"Operators:  100.00% .* 500 .* aten::addmm\n", text)
    assert lab.text("--ranges", "all").count('Range "') == 1001
    assert "NVTX" not in lab.text("--ranges", "none")


@pytest.mark.reader
def test_many_ranges_are_cut_to_the_top_ones(lab):
    lab.scenario("labelled", *(f"light_{number}" for number in range(30)), "heavy_takes_50000us")
    text = lab.text()
    assert text.count('Range "') == 20
    assert 'Range "heavy_takes_50000us"' in text
    assert "11 more ranges left out; --ranges all" in text


def test_another_tools_injection_is_left_alone(lab):
    ran = lab.run_unharmed(SCENARIO, "labelled", "work", NVTX_INJECTION64_PATH=library("other_nvtx_tool"))
    assert ran.stdout == "the other tool was called\n"
    assert lab.events("range") == []
    lab.assert_matches_ledger()


def test_a_relative_preload_still_gets_ranges_after_chdir(lab):
    (lab.folder / "libgshim.so").symlink_to(lab.environment()["LD_PRELOAD"])
    path = lab.run("printenv", "NVTX_INJECTION64_PATH", preload=["./libgshim.so"]).stdout.strip()
    assert path == lab.environment()["LD_PRELOAD"]
