"""Timestamps in the file names of an image sequence."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median, pvariance

NANOSECONDS_PER_SECOND = 10**9
MIN_INTERVAL_NANOSECONDS = 10**6  # a shorter interval indicates a counter, as in `shot1.0001`
EPOCH_NANOSECONDS = range(10**18, 41 * 10**17)  # the years 2001 to 2099
STAMPED_STEM = re.compile(r"(?P<prefix>.*?)(?<![\d.])(?P<integer>\d+)(?:\.(?P<fraction>\d+))?(?P<suffix>\D*)", re.ASCII)


def get_sequence_name(stem: str) -> tuple[str, str]:
    """Return the text before and after the last number of `stem`, which the files of one sequence share."""
    match = STAMPED_STEM.fullmatch(stem)
    return (match["prefix"], match["suffix"]) if match else (stem, "")


def parse_stamps(stems: Sequence[str]) -> list[int] | None:
    """Return each stem's timestamp in nanoseconds, or None unless the stems form one timestamped sequence."""
    matches = [match for stem in stems if (match := STAMPED_STEM.fullmatch(stem))]
    if len(matches) != len(stems) or len({get_sequence_name(stem) for stem in stems}) != 1:
        return None
    integers = [match["integer"] for match in matches]
    fractions = [match["fraction"] or "" for match in matches]
    stamps = parse_seconds(integers, fractions) if any(fractions) else parse_epoch_integers(integers)
    if stamps and len(stamps) > 1 and median(get_intervals(stamps)) < MIN_INTERVAL_NANOSECONDS:
        return None
    return stamps


def parse_epoch_integers(integers: Sequence[str]) -> list[int] | None:
    """Parse milliseconds, microseconds or nanoseconds since the epoch. Any other integer is a frame counter."""
    for unit in (10**6, 10**3, 1):
        stamps = [int(integer) * unit for integer in integers]
        if all(stamp in EPOCH_NANOSECONDS for stamp in stamps):
            return stamps
    return None


def parse_seconds(integers: Sequence[str], fractions: Sequence[str]) -> list[int] | None:
    """Parse decimal seconds, or `f"{sec}.{nanosec}"`, whose second field lacks its leading zeros."""

    def combine_fields(digit_count: int) -> list[int]:
        return [
            int(integer) * NANOSECONDS_PER_SECOND + int(fraction.zfill(digit_count).ljust(9, "0")[:9])
            for integer, fraction in zip(integers, fractions, strict=True)
        ]

    if max(map(int, integers)) * NANOSECONDS_PER_SECOND >= EPOCH_NANOSECONDS.stop:
        return None
    decimal_stamps = combine_fields(0)
    lengths = {len(fraction) for fraction in fractions}
    multi_digit_fractions = [fraction for fraction in fractions if len(fraction) > 1]
    if len(lengths) == 1 or max(lengths) > 9 or any(fraction[0] == "0" for fraction in multi_digit_fractions):
        return decimal_stamps
    unpadded_stamps = combine_fields(3 * -(-max(lengths) // 3))
    if any(fraction[-1] == "0" for fraction in multi_digit_fractions):  # a printed float has no trailing zero
        return unpadded_stamps if max(lengths) >= 3 else None  # `1.9`, `1.10` is a counter
    if max(lengths) % 3:
        return decimal_stamps
    # Both formats fit, so select the one with the steadier frame rate.
    candidates = (unpadded_stamps, decimal_stamps) if max(lengths) == 9 else (decimal_stamps, unpadded_stamps)
    return min(candidates, key=lambda stamps: pvariance(get_intervals(stamps)))


def get_intervals(stamps: Sequence[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise(sorted(stamps))]
