"""Real recordings, replayed on the simulator, are the truth for what gshim reports. `make bench` has the figures."""

import pytest

from accuracy import TRACES, kernel_total, median_rows, misses, replay, rows_against


def measure(lab, trace, **settings):
    return median_rows([rows_against(lab, replay(lab, TRACES[trace], **settings)) for _ in range(3)])


def share_of_calls(rows, some):
    return sum(row.calls for row in some.values() if not row.bound) / sum(row.calls for row in rows.values())


@pytest.mark.parametrize(("trace", "profile"), [("ResNet-50", "x86"), ("DDP", "v100"), ("H100", "x86")])
def test_corrected_rows_are_near_the_recording(lab, trace, profile):
    rows = measure(lab, trace, SIM_PROFILE=profile)
    # A row of few calls is at the mercy of this machine's stalls.
    assert share_of_calls(rows, misses(rows, 0.02, 2.5)) < 0.05
    lab.gshim("doctor", SIM_PROFILE=profile, status=None)
    truth = replay(lab, TRACES[trace], SIM_PROFILE=profile)
    assert kernel_total(rows_against(lab, truth, "--raw"))[1] > 2.5
    rows = measure(lab, trace, SIM_PROFILE=profile)
    mean, error = kernel_total(rows)
    assert abs(error) <= max(0.02 * mean, 0.5)
