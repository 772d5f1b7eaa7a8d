"""An undo log for one SQLite connection. Temporary triggers record the inverse of each row change."""

import sqlite3
from collections.abc import Iterable


class UndoLog:
    def __init__(self, connection: sqlite3.Connection, tables: Iterable[str]) -> None:
        self._connection = connection
        connection.execute("CREATE TEMP TABLE IF NOT EXISTS undo_log (id INTEGER PRIMARY KEY, statement TEXT)")
        for table in tables:
            self._create_triggers(table)

    def get_position(self) -> int:
        return self._connection.execute("SELECT coalesce(max(id), 0) FROM undo_log").fetchone()[0]

    def revert_changes(self, position: int) -> None:
        """Revert the changes after `position`, in the caller's transaction."""
        sql = "SELECT statement FROM undo_log WHERE id > ? ORDER BY id DESC"
        for (statement,) in self._connection.execute(sql, (position,)).fetchall():
            self._connection.execute(statement)
        self._connection.execute("DELETE FROM undo_log WHERE id > ?", (position,))

    def _create_triggers(self, table: str) -> None:
        columns = ["rowid", *(row[1] for row in self._connection.execute(f"PRAGMA table_info({table})"))]
        old_values = " || ', ' || ".join(f"quote(OLD.{column})" for column in columns)
        restore_row = f"'REPLACE INTO {table} ({', '.join(columns)}) VALUES (' || {old_values} || ')'"
        delete_row = f"'DELETE FROM {table} WHERE rowid = ' || NEW.rowid"
        for event, inverse in (("INSERT", delete_row), ("UPDATE", restore_row), ("DELETE", restore_row)):
            self._connection.execute(
                f"CREATE TEMP TRIGGER IF NOT EXISTS {table}_{event} AFTER {event} ON {table} "
                f"BEGIN INSERT INTO undo_log VALUES (NULL, {inverse}); END"
            )
