"""The SQLite file behind the class store: format migration, transactions, undo and redo."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.recognition.storage.schema import (
    APPLICATION_ID,
    CHECKSUM_FIELDS,
    CURRENT_FORMAT,
    INSERT_OWN_MASK_IDS,
    MIGRATIONS,
    REDO_FORMAT,
    build_integrity_condition,
    compute_checksum,
)

UNDO_DEPTH = 50
UNDOABLE_FIELDS = {
    "classes": ("name", "key", "gait", "merged_names"),
    "lessons": ("class_id", "live"),
    "views": ("live",),
    "rejections": ("class_id", "live"),
    "unknowns": ("dismissed",),
}
SOFT_DELETED_TABLES = [table for table, fields in UNDOABLE_FIELDS.items() if "live" in fields]
EXPIRED_ROWS = "FROM {0} WHERE NOT live AND id NOT IN (SELECT row FROM changes WHERE place = '{0}')"
EXPENDABLE_TABLES = {"columns", "patch_columns", "rejection_features", "unknowns", "unknown_views", "unknown_regions"}
RECOVERY_HINT = "restore a copy, or move it aside"


class DamagedStoreError(SalsError):
    """A row does not match its checksum, or SQLite found the file corrupt."""


class History(NamedTuple):
    """The next undo and redo steps. Action ids only increase, and 0 means that there is no such action."""

    undo_id: int = 0
    undo_summary: str = ""
    redo_id: int = 0
    redo_summary: str = ""
    newest_id: int = 0  # undone or not


def connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    connection.create_function("row_checksum", -1, compute_checksum, deterministic=True)
    # The rollback journal, unlike WAL, keeps the whole store in one file that can be copied.
    # `secure_delete` overwrites deleted rows, and `trusted_schema` lets triggers call `row_checksum`.
    for pragma in ("synchronous = EXTRA", "foreign_keys = ON", "secure_delete = ON", "trusted_schema = ON"):
        connection.execute(f"PRAGMA {pragma}")
    return connection


def list_tables(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}


def require_store(path: Path) -> None:
    """Raise unless `path` exists. Read-only commands call this for a path that the user typed."""
    if not path.is_file():
        raise SalsError(f"the class store {path} does not exist; check the path")


def copy_store(source: Path, target: Path) -> None:
    """Write a consistent copy of `source` to `target`, even during a write. Do nothing if `source` is missing."""
    if not source.exists():
        return
    temporary_path = target.with_name(f"{target.name}.draft")
    try:
        with closing(sqlite3.connect(source, timeout=30)) as original, closing(connect(temporary_path)) as copy:
            original.backup(copy)
            copy.executescript("DELETE FROM changes; DELETE FROM actions")  # the copy has no undo history
            for table in list_tables(copy).intersection(SOFT_DELETED_TABLES):
                copy.execute(f"DELETE {EXPIRED_ROWS.format(table)}")
        temporary_path.replace(target)
    except sqlite3.Error as error:
        raise SalsError(f"the class store {source} cannot be copied: {error}") from error


def inspect_store(path: Path) -> int:
    """Check the whole file without changing it, and return the number of classes."""
    try:
        with closing(connect(path)) as connection:
            if (result := connection.execute("PRAGMA integrity_check").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(result.split())[:200])
            store_format = connection.execute("PRAGMA user_version").fetchone()[0]
            check_format(path, store_format)
            tables = list_tables(connection)
            damaged_tables = [
                table
                for table in CHECKSUM_FIELDS
                if table in tables and connection.execute(build_damage_query(table, store_format)).fetchall()
            ]
            class_count = connection.execute("SELECT count(DISTINCT class_id) FROM lessons WHERE live").fetchone()[0]
    except sqlite3.Error as error:
        raise DamagedStoreError(f"{path} is damaged or not a class store ({error}); {RECOVERY_HINT}") from error
    if damaged_tables:
        is_repairable = set(damaged_tables) <= EXPENDABLE_TABLES
        hint = "the nodes repair this at their next start" if is_repairable else RECOVERY_HINT
        raise DamagedStoreError(f"{path} is damaged (bad rows in table {', '.join(damaged_tables)}); {hint}")
    return class_count


def check_format(path: Path, store_format: int) -> None:
    if store_format > CURRENT_FORMAT:
        raise SalsError(
            f"{path} has format {store_format} and this release reads up to {CURRENT_FORMAT}; upgrade sals_ros"
        )


def build_damage_query(table: str, store_format: int) -> str:
    return f"SELECT rowid FROM {table} WHERE NOT {build_integrity_condition(table, store_format)}"


class Database:
    """Threads and processes may share the file. A committed transaction is on disk.

    A missing file reads as an empty store, held in memory until this or another process creates the file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._action_id = 0
        self._connection = connect(":memory:")
        self._is_in_memory = True
        for statements in MIGRATIONS:
            self._connection.executescript(";".join(statements))
        self._connection.execute(f"PRAGMA user_version = {CURRENT_FORMAT}")
        self.get_format()  # opens and validates an existing file

    def open_file(self) -> None:
        """Switch to the file at `path`, creating or migrating it if necessary."""
        with self._lock, self._translate_errors():
            if not self._is_in_memory:
                return
            self.path.parent.mkdir(parents=True, exist_ok=True)
            memory_connection = self._connection
            self._connection = connect(self.path)
            self._is_in_memory = False
            try:
                self._validate_and_migrate()
            except SalsError:
                self._connection.close()
                self._connection = memory_connection
                self._is_in_memory = True
                raise
            memory_connection.close()

    def _validate_and_migrate(self) -> None:
        """Migrate an older store. If the disk is read-only or full, read it in its own format."""
        sql = "SELECT count(*), (SELECT application_id FROM pragma_application_id) FROM sqlite_master"
        ((table_count, application_id),) = self.query(sql)
        if table_count and application_id != APPLICATION_ID:
            raise SalsError(f"{self.path} is a database, but not a class store")
        store_format = self.get_format()
        check_format(self.path, store_format)
        if store_format == CURRENT_FORMAT:
            return
        if table_count:
            with suppress(SalsError):
                self.query("VACUUM")  # older formats left deleted images in free pages
        with suppress(SalsError) if table_count else nullcontext(), self.transaction():
            self._migrate()

    def _migrate(self) -> None:
        if (store_format := self.get_format()) >= CURRENT_FORMAT:  # another process may have migrated it
            return
        for statements in MIGRATIONS[store_format:]:
            for statement in statements:
                self.query(statement)
        self.query(f"PRAGMA user_version = {CURRENT_FORMAT}")
        self._assign_mask_ids()

    def get_format(self) -> int:
        return self.query_scalar("PRAGMA user_version")

    def select_verified(self, table: str, fields: str, condition: str = "1", *values: Any) -> list[Any]:
        """Return `fields` of the rows that meet `condition`, in rowid order. Raise if one of them is damaged."""
        is_intact = build_integrity_condition(table, self.get_format())
        rows = self.query(f"SELECT {is_intact}, {fields} FROM {table} WHERE {condition} ORDER BY rowid", *values)
        if not all(row[0] for row in rows):
            raise DamagedStoreError(f"{self.path} is damaged (bad rows in table {table}); {RECOVERY_HINT}")
        return [row[1:] for row in rows]

    def select_intact(self, table: str, fields: str, condition: str, *values: Any) -> list[Any]:
        """Like `select_verified`, for expendable rows: damaged ones are omitted, and deleted where possible."""
        with suppress(DamagedStoreError):
            return self.select_verified(table, fields, condition, *values)
        is_intact = build_integrity_condition(table, self.get_format())
        with suppress(SalsError):
            self.query(f"DELETE FROM {table} WHERE {condition} AND NOT {is_intact}", *values)
        with suppress(DamagedStoreError):
            return self.select_verified(table, fields, f"{condition} AND {is_intact}", *values)
        return []

    def close(self) -> None:
        self._connection.close()

    def query(self, sql: str, *values: Any) -> list[Any]:
        with self._lock, self._translate_errors():
            if self._is_in_memory and self.path.exists():
                self.open_file()
            return self._connection.execute(sql, values).fetchall()

    def query_scalar(self, sql: str, *values: Any) -> Any:
        """Return the first field of the first row, or None."""
        rows = self.query(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, **fields: Any) -> int:
        with self._lock:
            placeholders = ", ".join("?" * len(fields))
            self.query(f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({placeholders})", *fields.values())
            return self.query_scalar("SELECT last_insert_rowid()")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            self.open_file()
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                self._connection.rollback()

    @contextmanager
    def record_action(self, summary: str) -> Iterator[None]:
        """Open a transaction whose `update_row` calls `undo` reverts together. It discards the undone actions."""
        with self.transaction():
            self._migrate()
            self._action_id = self.insert("actions", summary=summary)  # before the deletion, so that no id is reused
            self.query("DELETE FROM actions WHERE undone")
            self._delete_expired_rows()  # now, since the unknown entry of an undone lesson must remain
            yield
            self.query(
                "DELETE FROM actions WHERE id NOT IN (SELECT id FROM actions ORDER BY id DESC LIMIT ?)", UNDO_DEPTH
            )
            # The unknown entry that a forgotten lesson was taught from holds the same images.
            self.query(f"DELETE FROM unknowns WHERE lesson_id IN (SELECT id {EXPIRED_ROWS.format('lessons')})")
            self._finish_action()

    def update_row(self, table: str, row_id: int, **fields: Any) -> None:
        """Set `fields` and record their old values in the current action."""
        for field, value in fields.items():
            old_value = self._swap_field(table, row_id, field, value)
            self.insert("changes", action_id=self._action_id, place=table, row=row_id, field=field, old=old_value)

    def get_history(self) -> History:
        undone_field = "undone" if self.get_format() >= REDO_FORMAT else "0"
        rows = self.query(f"SELECT id, summary, {undone_field} FROM actions ORDER BY id")
        undo_id, undo_summary, _ = next((row for row in reversed(rows) if not row[2]), (0, "", 0))
        redo_id, redo_summary, _ = next((row for row in rows if row[2]), (0, "", 0))
        return History(undo_id, undo_summary, redo_id, redo_summary, rows[-1][0] if rows else 0)

    def step_history(self, is_redo: bool, expected_id: int | None = None) -> str:
        """Undo or redo one action and return its summary. Raise if that action's id is not `expected_id`."""
        verb = "redo" if is_redo else "undo"
        with self._lock, self.transaction() if self.path.exists() else nullcontext():
            self._migrate()
            history = self.get_history()
            action_id = history.redo_id if is_redo else history.undo_id
            if not action_id:
                raise SalsError(f"there is nothing to {verb}")
            if expected_id not in (None, action_id):
                raise SalsError(f"action_id={expected_id} is not the next action to {verb}, which is {action_id}")
            changes = self.select_verified("changes", "id, place, row, field, old", "action_id = ?", action_id)
            for change_id, *change in changes if is_redo else reversed(changes):
                self.query("UPDATE changes SET old = ? WHERE id = ?", self._swap_field(*change), change_id)
            self.query("UPDATE actions SET undone = ? WHERE id = ?", not is_redo, action_id)
            self._finish_action()
        return history.redo_summary if is_redo else history.undo_summary

    def _swap_field(self, table: str, row_id: int, field: str, value: Any) -> Any:
        """Set one field and return its old value."""
        if field not in UNDOABLE_FIELDS.get(table, ()):
            raise SalsError(f"{self.path} is damaged: its undo history names {table}.{field}")
        old_value = self.query_scalar(f"SELECT {field} FROM {table} WHERE id = ?", row_id)
        self.query(f"UPDATE {table} SET {field} = ? WHERE id = ?", value, row_id)
        return old_value

    def _delete_expired_rows(self) -> None:
        for table in SOFT_DELETED_TABLES:
            self.query(f"DELETE {EXPIRED_ROWS.format(table)}")

    def _finish_action(self) -> None:
        self._delete_expired_rows()
        self._assign_mask_ids()
        self.query("UPDATE revision SET number = number + 1")

    def _assign_mask_ids(self) -> None:
        """Give classes whose own id does not fit in a mask the mask ids of classes that undo cannot restore."""
        self.query(INSERT_OWN_MASK_IDS)
        unassigned = self.query(
            "SELECT DISTINCT class_id FROM lessons WHERE live AND class_id NOT IN (SELECT class_id FROM mask_ids) "
            "ORDER BY class_id"
        )
        reusable = self.query(
            "SELECT id FROM mask_ids WHERE class_id NOT IN (SELECT class_id FROM lessons) AND class_id NOT IN "
            "(SELECT old FROM changes WHERE place = 'lessons' AND field = 'class_id') ORDER BY class_id"
        )
        for (class_id,), (mask_id,) in zip(unassigned, reusable, strict=False):
            self.query("UPDATE mask_ids SET class_id = ? WHERE id = ?", class_id, mask_id)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith("SQLITE_CORRUPT"):
                raise DamagedStoreError(f"{self.path} is damaged ({error}); {RECOVERY_HINT}") from error
            raise SalsError(f"the class store {self.path} cannot be used: {error}") from error
