"""The rules by which the demo's obstacle course passes."""

from sals_ros.demo.course import BOX_X, HAZARDS, STOP_FRAME_COUNT, Course
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.traversability import Gait


def repeat_answer(course, terrain):
    return [course.advance(terrain) for _ in range(STOP_FRAME_COUNT)][-1]


def test_robot_that_never_stops_fails_at_the_first_hazard():
    course = Course()
    while course.is_running:
        course.advance(Terrain("", gait=Gait(name="normal", walkable=True, step_length=0.2, speed=1)))
    assert course.position >= BOX_X
    assert course.remaining_hazards == list(HAZARDS)


def test_stop_counts_only_with_the_position_and_cause_of_the_hazard():
    course = Course()
    assert repeat_answer(course, Terrain("an obstacle", free_distance=0.5)) is None
    assert repeat_answer(course, Terrain("stale", free_distance=BOX_X)) is None
    assert repeat_answer(course, Terrain("an obstacle", free_distance=BOX_X)) == HAZARDS[0]
    assert course.position == 0
    assert not course.needs_lesson


def test_unknown_floor_needs_a_lesson():
    course = Course()
    assert repeat_answer(course, Terrain("the ground is unknown", free_distance=0.5)) is None
    assert course.needs_lesson
