from hypothesis import given
from hypothesis import strategies as st

from sals_ros.core.mask import Box
from sals_ros.tracking.scheduler import PassRequest, PassScheduler, compute_cost

WINDOWS = [Box(index, 0, index + 100, 100) for index in range(20)]
REQUESTS = st.builds(PassRequest, st.sampled_from(WINDOWS), st.floats(0, 2), st.integers(1, 30))


@given(st.dictionaries(st.integers(1, 50), REQUESTS), st.floats(1, 10))
def test_a_plan_stays_within_the_budget(requests, budget):
    plan = PassScheduler(budget, 3).plan_passes(requests)
    assert compute_cost(list(plan.values())) <= budget + 1e-6


def test_an_unchanged_object_gets_a_pass_after_max_flow_frames():
    scheduler = PassScheduler(2, 3)
    has_pass = [bool(scheduler.plan_passes({1: PassRequest(WINDOWS[0], 0, waited)})) for waited in range(1, 5)]
    assert has_pass == [False, False, False, True]


def test_objects_in_one_window_share_the_encoder_cost():
    assert len(PassScheduler(2, 3).plan_passes(dict.fromkeys(range(9), PassRequest(WINDOWS[0], 1, 1)))) == 3


def test_retries_over_budget_reduce_the_next_plan():
    scheduler = PassScheduler(2, 3)
    scheduler.record_passes(WINDOWS[:3])
    assert len(scheduler.plan_passes({index: PassRequest(WINDOWS[index], 1, 1) for index in range(5)})) == 1
