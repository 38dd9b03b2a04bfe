"""The stacks that gshim reads without the GIL, against Python's own, on every release."""

import json

import pytest

from harness import ENVIRONMENTS, ROOT

RELEASES = {"3.7": "pytorch", "3.9": "chainer", "3.11": "cuda13", "3.13": "torch2"}
RELEASES.update({release: f"python{release}" for release in ("3.6", "3.8", "3.10", "3.12", "3.14", "3.14t")})


@pytest.mark.parametrize("release", RELEASES)
def test_stacks_equal_pythons_own(lab, release):
    python = ENVIRONMENTS / RELEASES[release] / f"bin/python{release}"
    ran = lab.run(
        python, ROOT / "tests/frameworks/scripts/stacks.py", GSHIM_STACKS="python", GSHIM_QUIET=1, LC_ALL="C.UTF-8"
    )
    assert ran.stderr == ""
    lab.report("export", "--format", "folded", "-o", "stacks.txt")
    logged = [line.rsplit(" ", 1)[0].split(";") for line in (lab.folder / "stacks.txt").read_text().splitlines()]
    assert {stack[-1]: stack[:-1] for stack in logged} == json.loads(ran.stdout)
    assert len(logged) == 4 * 5 + 7
