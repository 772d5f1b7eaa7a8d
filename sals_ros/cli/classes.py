"""The `sals classes` commands."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sals_ros.cli.options import (
    Device,
    ImagePaths,
    Json,
    Profile,
    SettingOverrides,
    Store,
    build_settings,
    show_progress,
)
from sals_ros.cli.teach import format_image_count
from sals_ros.core.errors import SalsError

if TYPE_CHECKING:
    from sals_ros.recognition.storage.class_store import ClassStore

app = typer.Typer(help="List, rename, forget and share classes. A running robot sees the changes at once.")


def open_store(store: Path | None, profile: str) -> "ClassStore":
    from sals_ros.recognition.storage.class_store import ClassStore
    from sals_ros.recognition.storage.database import require_store

    path = build_settings(profile, None, store=store).store_path
    if store is not None:
        require_store(path)
    return ClassStore(path)


@app.command("list")
def list_classes(as_json: Json = False, store: Store = None, profile: Profile = "default") -> None:
    """Print each class's id and name."""
    classes = open_store(store, profile).get_classes()
    if as_json:
        print(json.dumps([known._asdict() for known in classes]))
    else:
        lines = [f"{class_id}\t{name}" for class_id, name in classes]
        print("\n".join(lines) or "no classes yet; `sals teach` adds one")


@app.command("rename")
def rename_class(name: str, new_name: str, store: Store = None, profile: Profile = "default") -> None:
    """Rename a class. If a class NEW_NAME exists, merge the two."""
    print(open_store(store, profile).rename(name, new_name))


@app.command("forget")
def forget_class(name: str, store: Store = None, profile: Profile = "default") -> None:
    """Remove a class."""
    print(open_store(store, profile).forget(name))


@app.command()
def set_gait(name: str, gait: str, store: Store = None, profile: Profile = "default") -> None:
    """Set a class's gait to one of the terrain table's `gaits`. An empty GAIT restores the table's."""
    print(open_store(store, profile).set_gait(name, gait))


@app.command("reject")
def reject_images(
    name: str,
    paths: ImagePaths,
    mask: Annotated[
        list[Path] | None,
        typer.Option(metavar="PNG", help="Reject only this region: one mask for each image, or a directory of masks."),
    ] = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Record that images, or regions of them, do not show the class NAME, which stops accepting such images."""
    from sals_ros.offline import teaching
    from sals_ros.recognition.storage.database import require_store

    settings = build_settings(profile, overrides, device=device, store=store)
    if store is not None:
        require_store(settings.store_path)
    known, image_count = teaching.reject_images(settings, name, paths, mask or [])
    print(f"recorded {format_image_count(image_count)} as not '{known.name}'")


@app.command("undo")
def undo_action(store: Store = None, profile: Profile = "default") -> None:
    """Revert the last lesson, rejection, dismissal, import, or change to a class."""
    print(open_store(store, profile).undo())


@app.command("redo")
def redo_action(store: Store = None, profile: Profile = "default") -> None:
    """Repeat the last action that undo reverted."""
    print(open_store(store, profile).redo())


@app.command("export")
def export_classes(
    file: Path,
    names: Annotated[list[str] | None, typer.Argument(help="The classes to export; by default, all.")] = None,
    store: Store = None,
    profile: Profile = "default",
) -> None:
    """Export classes to a new file, for another robot."""
    from sals_ros.core.files import write_atomically
    from sals_ros.recognition.storage.archive import pack_archive

    if file.exists():
        raise SalsError(f"{file} exists already; remove it or choose another name")
    write_atomically(file, pack_archive(open_store(store, profile), names or []))
    print(f"wrote {file}")


@app.command("import")
def import_classes(
    file: Path,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Learn the classes of an exported file. A class of the same name is extended."""
    from sals_ros.core.files import check_file_size
    from sals_ros.recognition.recogniser import Recogniser
    from sals_ros.recognition.storage.archive import MAX_ARCHIVE_BYTES, unpack_archive

    check_file_size(file, MAX_ARCHIVE_BYTES)
    lessons = unpack_archive(file.read_bytes())
    recogniser = Recogniser(build_settings(profile, overrides, device=device, store=store))
    print(recogniser.import_lessons(lessons, show_progress))
