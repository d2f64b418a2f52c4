"""The source stays readable: each class has a name of its own, and says what it is."""

import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = {
    path.resolve().relative_to(ROOT): ast.parse(path.read_text())
    for package in ("condorwatch", "models", "producers", "streams")
    for path in (ROOT / package).rglob("*.py")
}
CLASSES = [
    (path, node)
    for path, module in MODULES.items()
    for node in module.body
    if isinstance(node, ast.ClassDef)
]


def test_no_class_name_is_used_twice():
    uses = Counter(node.name for _, node in CLASSES)
    assert [f"{path}: {node.name}" for path, node in CLASSES if uses[node.name] > 1] == []


def test_every_module_and_public_class_has_a_docstring():
    bare = [str(path) for path, module in MODULES.items() if not ast.get_docstring(module)]
    public = [(path, node) for path, node in CLASSES if not node.name.startswith("_")]
    bare += [f"{path}: {node.name}" for path, node in public if not ast.get_docstring(node)]
    assert bare == []
