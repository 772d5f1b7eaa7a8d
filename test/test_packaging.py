"""The declared dependencies against the imports and the pinned versions."""

import ast
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from xml.etree import ElementTree

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
REQUIREMENTS = {
    canonicalize_name(Requirement(line).name) for line in (ROOT / "requirements.txt").read_text().splitlines()
}


def list_imported_packages():
    sources = [*(ROOT / "sals_ros").rglob("*.py"), *(ROOT / "launch").glob("*.py"), *(ROOT / "scripts").iterdir()]
    for path in sources:
        if path.parent.name in ("msg", "srv"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_every_import_is_a_declared_dependency():
    manifest = ElementTree.parse(ROOT / "package.xml").getroot()
    ros_packages = {element.text for element in manifest if element.tag in ("depend", "exec_depend")}
    python_packages = {
        package
        for package, distributions in packages_distributions().items()
        if REQUIREMENTS & set(map(canonicalize_name, distributions))
    }
    declared = {"sals_ros", *sys.stdlib_module_names, *ros_packages, *python_packages}
    assert set(list_imported_packages()) - declared == set()


def test_every_requirement_is_pinned():
    pinned = set(re.findall(r"^([\w.-]+)==", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    assert REQUIREMENTS - pinned == set()


def test_constraints_name_no_url():
    assert "://" not in (ROOT / "constraints.txt").read_text()
