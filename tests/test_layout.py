import ast
from collections import Counter
from pathlib import Path

import sknlp

ORDER = """base numeric text entities scoring splitting metrics encoder vectors features nn ner classify
    opinions pipelines persistence models warming distillation io output datasets report cli"""


def test_imports_point_only_up_the_list_and_take_no_underscore_members():
    root, order = Path(sknlp.__file__).parent, ORDER.split()
    for path in root.rglob("*.py"):
        package = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if package in order and isinstance(node, ast.ImportFrom) and node.module.startswith("sknlp."):
                assert order.index(node.module.split(".")[1]) <= order.index(package), (path, node.module)
                assert not any(alias.name.startswith("_") for alias in node.names), (path, node.module)


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in Path(sknlp.__file__).parent.rglob("*.py"))
    names = Counter(
        node.name.lstrip("_") for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
