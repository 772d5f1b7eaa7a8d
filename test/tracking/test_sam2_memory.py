from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry


def test_first_and_latest_prompts_are_retained_for_an_hour():
    bank = MemoryBank(3)
    frame_count = 30 * 3600
    for index in range(frame_count):
        add_entry = bank.add_prompt if index in (0, 50, 100) else bank.add_frame
        add_entry(MemoryEntry(index, index))
    expected = [100, 0, frame_count - 1]
    assert [memory for memory, _ in bank.list_memories()] == expected
    assert [pointer for pointer, _ in bank.list_pointers()[:3]] == expected
