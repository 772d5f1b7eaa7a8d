"""Printing results as the Markdown tables of docs/performance.md."""

from collections.abc import Sequence

from sals_ros.visualization.tables import format_markdown_table


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(format_markdown_table(header, rows), flush=True)
