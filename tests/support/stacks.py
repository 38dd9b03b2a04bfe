import json

from harness import ROOT


def assert_stacks_equal_pythons_own(lab, run_python):
    ran = run_python(
        ROOT / "tests/frameworks/scripts/stacks.py",
        GSHIM_STACKS="python",
        GSHIM_QUIET=1,
        LC_ALL="C.UTF-8",
        PYTHONIOENCODING="utf-8",
    )
    assert ran.stderr == ""
    lab.report("export", "--format", "folded", "-o", "stacks.txt")
    logged = [line.rsplit(" ", 1)[0].split(";") for line in (lab.folder / "stacks.txt").read_text().splitlines()]
    assert {stack[-1]: stack[:-1] for stack in logged} == json.loads(ran.stdout)
    assert len(logged) == 4 * 5 + 7
