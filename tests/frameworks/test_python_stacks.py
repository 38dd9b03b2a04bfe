"""The stacks that gshim reads without the GIL, against Python's own, on every release."""

from functools import partial

import pytest

from harness import ENVIRONMENTS
from stacks import assert_stacks_equal_pythons_own

RELEASES = {"3.7": "pytorch", "3.9": "chainer", "3.11": "cuda13", "3.13": "torch2"}
RELEASES.update({release: f"python{release}" for release in ("3.6", "3.8", "3.10", "3.12", "3.14", "3.14t")})


@pytest.mark.parametrize("release", RELEASES)
def test_stacks_equal_pythons_own(lab, release):
    python = ENVIRONMENTS / RELEASES[release] / f"bin/python{release}"
    assert_stacks_equal_pythons_own(lab, partial(lab.run, python))
