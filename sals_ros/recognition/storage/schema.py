"""The class store's tables, row checksums and migrations."""

import zlib

from sals_ros.core.class_mask import UNLABELED

APPLICATION_ID = 0x53414C53  # "SALS"
CHECKSUM_FORMAT = 3  # the first format with checksums, mask ids and merged names
REGION_FORMAT = 4  # the first format with regions, patch columns and rejections
REDO_FORMAT = 5  # the first format that keeps undone actions

# Rows are soft-deleted (`live` = 0) first, so that undo only has to restore fields.
SCHEMA = """
CREATE TABLE classes (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, key TEXT NOT NULL);
CREATE TABLE lessons (id INTEGER PRIMARY KEY AUTOINCREMENT, class_id INTEGER NOT NULL REFERENCES classes,
    digest TEXT NOT NULL, live INTEGER NOT NULL);
CREATE TABLE views (id INTEGER PRIMARY KEY, lesson_id INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE,
    recording INTEGER NOT NULL, live INTEGER NOT NULL, crop BLOB NOT NULL);
CREATE TABLE columns (lesson_id INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE, signature TEXT NOT NULL,
    low REAL NOT NULL, high REAL NOT NULL, weights BLOB NOT NULL, PRIMARY KEY (lesson_id, signature));
CREATE TABLE unknowns (id INTEGER PRIMARY KEY AUTOINCREMENT, sightings INTEGER NOT NULL, seen INTEGER NOT NULL,
    dismissed INTEGER NOT NULL, lesson_id INTEGER NOT NULL);
CREATE TABLE unknown_views (id INTEGER PRIMARY KEY, unknown_id INTEGER NOT NULL REFERENCES unknowns ON DELETE CASCADE,
    recording INTEGER NOT NULL, signature TEXT NOT NULL, feature BLOB NOT NULL, crop BLOB NOT NULL);
CREATE TABLE actions (id INTEGER PRIMARY KEY, summary TEXT NOT NULL);
CREATE TABLE changes (id INTEGER PRIMARY KEY, action_id INTEGER NOT NULL REFERENCES actions ON DELETE CASCADE,
    place TEXT NOT NULL, row INTEGER NOT NULL, field TEXT NOT NULL, old);
CREATE TABLE revision (number INTEGER NOT NULL);
CREATE INDEX class_keys ON classes (key);
CREATE INDEX class_lessons ON lessons (class_id);
CREATE INDEX lesson_views ON views (lesson_id);
CREATE INDEX dead_views ON views (id) WHERE NOT live;
CREATE INDEX entry_views ON unknown_views (unknown_id);
INSERT INTO revision VALUES (0)
"""

REGION_SCHEMA = """
CREATE TABLE regions (view_id INTEGER PRIMARY KEY REFERENCES views ON DELETE CASCADE, image BLOB NOT NULL,
    mask BLOB NOT NULL);
CREATE TABLE unknown_regions (view_id INTEGER PRIMARY KEY REFERENCES unknown_views ON DELETE CASCADE,
    image BLOB NOT NULL, mask BLOB NOT NULL, min_lesson_id INTEGER NOT NULL);
CREATE TABLE patch_columns (lesson_id INTEGER NOT NULL REFERENCES lessons ON DELETE CASCADE, signature TEXT NOT NULL,
    weights BLOB NOT NULL, PRIMARY KEY (lesson_id, signature));
CREATE TABLE rejections (id INTEGER PRIMARY KEY AUTOINCREMENT, class_id INTEGER NOT NULL REFERENCES classes,
    digest TEXT NOT NULL, live INTEGER NOT NULL);
CREATE TABLE rejection_views (id INTEGER PRIMARY KEY,
    rejection_id INTEGER NOT NULL REFERENCES rejections ON DELETE CASCADE, recording INTEGER NOT NULL,
    crop BLOB NOT NULL, image BLOB, mask BLOB);
CREATE TABLE rejection_features (rejection_id INTEGER NOT NULL REFERENCES rejections ON DELETE CASCADE,
    signature TEXT NOT NULL, features BLOB NOT NULL, PRIMARY KEY (rejection_id, signature));
CREATE INDEX rejection_view_owners ON rejection_views (rejection_id)
"""

# The fields that each table's `checksum` covers. They are part of the format that introduced them.
FORMAT_3_CHECKSUM_FIELDS = {
    "classes": ("id", "name", "key", "gait", "merged_names"),
    "lessons": ("id", "class_id", "digest", "live"),
    "views": ("lesson_id", "recording", "crop"),
    "columns": ("lesson_id", "signature", "low", "high", "weights"),
    "unknowns": ("id", "sightings", "seen", "dismissed", "lesson_id"),
    "unknown_views": ("unknown_id", "recording", "signature", "feature", "crop"),
    "changes": ("action_id", "place", "row", "field", "old"),
    "mask_ids": ("id", "class_id"),
}
FORMAT_4_CHECKSUM_FIELDS = {
    "regions": ("view_id", "image", "mask"),
    "unknown_regions": ("view_id", "image", "mask", "min_lesson_id"),
    "patch_columns": ("lesson_id", "signature", "weights"),
    "rejections": ("id", "class_id", "digest", "live"),
    "rejection_views": ("rejection_id", "recording", "crop", "image", "mask"),
    "rejection_features": ("rejection_id", "signature", "features"),
}
CHECKSUM_FIELDS = FORMAT_3_CHECKSUM_FIELDS | FORMAT_4_CHECKSUM_FIELDS
BLOB_FIELDS = {"views": "crop", "columns": "weights", "unknown_views": "crop"}


def compute_checksum(*values: object) -> int:
    """Return the CRC-32 of a row's `values`. SQL calls this as `row_checksum`."""
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value!a},".encode(), checksum)
    return checksum


def build_checksum_expression(table: str, row_alias: str) -> str:
    return f"row_checksum({', '.join(f'{row_alias}.{field}' for field in CHECKSUM_FIELDS[table])})"


def build_integrity_condition(table: str, store_format: int) -> str:
    """Return an SQL condition that holds for the undamaged rows of `table`.

    Formats without checksums get a weaker test. SQLite detects every zeroed page except the last overflow page of a
    row, which leaves a blob that ends in zeros.
    """
    if store_format >= CHECKSUM_FORMAT:
        return f"({table}.checksum IS {build_checksum_expression(table, table)})"
    return f"(substr({table}.{BLOB_FIELDS[table]}, -64) != zeroblob(64))" if table in BLOB_FIELDS else "1"


def build_checksum_statements(table: str) -> list[str]:
    """Return the statements that add `table.checksum` and the triggers that maintain it.

    A connection without `row_checksum`, such as that of an older release, cannot write to the table.
    """
    fields = ", ".join(CHECKSUM_FIELDS[table])
    update = f"UPDATE {table} SET checksum = {build_checksum_expression(table, table)}"
    return [
        f"ALTER TABLE {table} ADD COLUMN checksum INTEGER",
        f"{update} WHERE {build_integrity_condition(table, CHECKSUM_FORMAT - 1)}",
        f"CREATE TRIGGER {table}_inserted AFTER INSERT ON {table} BEGIN {update} WHERE rowid = NEW.rowid; END",
        f"CREATE TRIGGER {table}_updated AFTER UPDATE OF {fields} ON {table} BEGIN "
        f"SELECT RAISE(ABORT, 'a row of table {table} is damaged') "
        f"WHERE OLD.checksum IS NOT {build_checksum_expression(table, 'OLD')}; {update} WHERE rowid = NEW.rowid; END",
    ]


# A class whose id fits in a mask has that id as its mask id.
INSERT_OWN_MASK_IDS = f"INSERT OR IGNORE INTO mask_ids (id, class_id) SELECT id, id FROM classes WHERE id < {UNLABELED}"

# Each list of statements migrates a file to the next format. A new file runs them all.
MIGRATIONS = (
    [*SCHEMA.split(";"), f"PRAGMA application_id = {APPLICATION_ID}"],
    ["ALTER TABLE classes ADD COLUMN gait TEXT NOT NULL DEFAULT ''"],
    [
        "ALTER TABLE classes ADD COLUMN merged_names TEXT NOT NULL DEFAULT ''",  # one name on each line
        "CREATE TABLE mask_ids (id INTEGER PRIMARY KEY, class_id INTEGER NOT NULL UNIQUE REFERENCES classes)",
        *(statement for table in FORMAT_3_CHECKSUM_FIELDS for statement in build_checksum_statements(table)),
    ],
    [
        *REGION_SCHEMA.split(";"),
        *(statement for table in FORMAT_4_CHECKSUM_FIELDS for statement in build_checksum_statements(table)),
    ],
    ["ALTER TABLE actions ADD COLUMN undone INTEGER NOT NULL DEFAULT 0"],
)
CURRENT_FORMAT = len(MIGRATIONS)
