"""Parsing of times in CSV cells, with a unit in the cell or in the column header."""

import re
from decimal import Decimal

from sals_ros.core.errors import SalsError

SECONDS_PER_UNIT = {
    name: Decimal(seconds)
    for seconds, names in {
        "1e-9": "ns nsec nanosec nanosecond nanoseconds",
        "1e-6": "us \u00b5s \u03bcs usec microsecond microseconds",
        "1e-3": "ms msec msecs millis millisecond milliseconds",
        "1": "s sec secs second seconds",
        "60": "min mins minute minutes",
        "3600": "h hr hrs hour hours",
    }.items()
    for name in names.split()
}
MAX_SECONDS = 10**12
CLOCK_FORMAT = re.compile(r"(h{1,2}:)?m{1,2}:ss([.,][0fs]+)?|h{1,2}:mm")
CLOCK_TIME = re.compile(r"\d{1,9}(:[0-5]\d){1,2}([.,]\d+)?", re.ASCII)
QUANTITY = re.compile(r"([0-9]{1,19}(?:[.,][0-9]+)?|[.,][0-9]+)\s?([^\W\d]*)")


def parse_seconds(cell: str, header_unit: str, paired_header_unit: str) -> Decimal:
    """Return the time in seconds. `paired_header_unit` is that of the column at the range's other end."""
    header_unit = header_unit.removeprefix("in ").removesuffix(".")
    if header_unit and header_unit not in SECONDS_PER_UNIT and not CLOCK_FORMAT.fullmatch(header_unit):
        raise SalsError(f"the header's unit '{header_unit[:40]}' is not one of ns, us, ms, s, min, h, mm:ss, h:mm:ss")
    if CLOCK_TIME.fullmatch(cell) and (cell.count(":") == 2 or CLOCK_FORMAT.fullmatch(header_unit)):
        return parse_clock_time(cell, header_unit)
    match = QUANTITY.fullmatch(cell.lower())
    if match is None or (match[2] and match[2] not in SECONDS_PER_UNIT):
        raise SalsError(f"'{cell[:40]}' is not a time; write all digits of its seconds, as in 12.5, or h:mm:ss")
    number, cell_unit = match.groups()
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise SalsError(
            f"'{cell}' may be a fraction or thousands; write {cell.replace(',', '.')} or {cell.replace(',', '')}"
        )
    if not (cell_unit or header_unit) and SECONDS_PER_UNIT.get(paired_header_unit.removeprefix("in "), 1) != 1:
        raise SalsError(f"'{cell[:40]}' has no unit, but the other column is in {paired_header_unit}; state both units")
    scale = SECONDS_PER_UNIT.get(cell_unit or header_unit or "s")
    if scale is None or scale != SECONDS_PER_UNIT.get(header_unit, scale):
        raise SalsError(f"'{cell[:40]}' contradicts the header's unit '{header_unit}'")
    seconds = Decimal(number.replace(",", ".")) * scale
    if seconds >= MAX_SECONDS:
        raise SalsError(f"'{cell[:40]}' is too large for a time; put its unit in the header, as in `start (ns)`")
    return seconds


def parse_clock_time(cell: str, header_unit: str) -> Decimal:
    """Two fields are minutes and seconds or hours and minutes, so they require that format in the header."""
    if ":" in header_unit and cell.count(":") != header_unit.count(":"):
        raise SalsError(f"'{cell[:40]}' contradicts the header's unit '{header_unit}'")
    fields = reversed(cell.replace(",", ".").split(":"))
    seconds = sum((Decimal(field) * 60**power for power, field in enumerate(fields)), Decimal())
    return seconds * 60 if header_unit.endswith(":mm") else seconds
