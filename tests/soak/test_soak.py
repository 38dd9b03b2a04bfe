"""Long runs and many kills."""

import random
import time

from harness import SCENARIO, wait_for


def test_ten_million_launches_on_eight_threads_at_a_real_drivers_speed(lab):
    # Event records do not scale over threads. A published figure for eight on an RTX 4090 is 219,000
    # a second in all, and a timed launch takes two.
    lab.scenario("paced_launches", 1_250_000, 8, 110_000)
    quality = lab.assert_matches_ledger(all_timed=False).quality
    assert (quality.seen, quality.dropped) == (10_000_000, 0)
    assert quality.timed >= 9_900_000  # a machine that stalls for 150 ms runs out of events


def test_flat_out_recorded_plus_lost_is_what_happened(lab):
    lab.scenario("launches", 1_250_000, 8, SIM_PROFILE="free")
    summary = lab.summary()
    assert summary.counts()["work"] + summary.quality.dropped == lab.ledger().operations() == 10_000_000


def test_200_kills_at_random_moments_leave_200_readable_logs(lab):
    chance = random.Random(1)
    losses = []
    for kill in range(200):
        lab.clear_ledger()
        lab.log.unlink(missing_ok=True)
        # Every fourth log is capped, so that some kills come while it wraps.
        capped = kill % 4 == 0
        settings = {"GSHIM_MAX_SIZE": "1M", "SIM_PROFILE": "free"} if capped else {}
        program = lab.start(SCENARIO, "launches_for_ever", **settings)
        wait_for(lambda: lab.log.exists() and lab.log.stat().st_size > 0)
        time.sleep(chance.uniform(0, 0.3))
        program.kill()
        program.communicate()
        summary, launched = lab.summary(), lab.ledger().operations()
        assert "cut short" in summary.notes
        assert summary.quality.seen <= launched
        assert capped or (summary.quality.dropped == 0 and "damaged" not in summary.notes)
        losses.append(launched - summary.quality.seen)
    assert max(losses) > 0  # or the kills did not come in mid-run
