"""Normalization and comparison of class names."""

import unicodedata

from sals_ros.core.errors import SalsError

MAX_NAME_LENGTH = 100


def normalize_name(name: str) -> str:
    """Return `name` in NFC form, with collapsed whitespace and no zero-width spaces. Reject an invalid name."""
    name = " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").replace("\u200b", "").split())
    if not name:
        raise SalsError("the name is empty")
    if len(name) > MAX_NAME_LENGTH:
        raise SalsError(f"the name has {len(name)} characters; the limit is {MAX_NAME_LENGTH}")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise SalsError(f"the name {name!a} contains a control or surrogate character, which is not text")
    if get_name_key(name) == "unknown":
        raise SalsError("the name 'unknown' is reserved for unrecognised objects; choose another name")
    return name


def get_name_key(name: str) -> str:
    """Return the case-insensitive key that identifies the class of `name`."""
    return unicodedata.normalize("NFKC", name).casefold()
