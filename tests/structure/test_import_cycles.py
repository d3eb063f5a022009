"""No two modules of a crate may depend on each other, directly or through others.

At each level, the modules of one folder are compared, and a subfolder counts as one module. A name that `mod.rs` or
`lib.rs` only re-exports counts for the module that defines it. Using a parent's own items is no dependency between
siblings, and test code is left out. The source is read as text, which is enough for code that rustfmt has formatted.
"""

import functools
import graphlib
import re
from collections import defaultdict

import pytest

from support import ROOT

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|\br(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.S)
TEST_ITEM = re.compile(r"^#\[cfg\(test\)\]\n(?:#.*\n)*(?:.*;$|(?s:.*?)^\})", re.M)
TEST_FILE = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod (\w+);", re.M)
USE = re.compile(r"\buse\s+([\w{][^;]*);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def read_modules(source):
    """Each module's code, by its path as a tuple."""
    modules = {}
    for file in source.rglob("*.rs"):
        parts = file.relative_to(source).with_suffix("").parts
        if parts != ("main",):
            modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = COMMENT_OR_STRING.sub("", file.read_text())
    tests = {(*module, name) for module, code in modules.items() for name in TEST_FILE.findall(code)}
    return {
        module: TEST_ITEM.sub("", code)
        for module, code in modules.items()
        if not any(module[: len(test)] == test for test in tests)
    }


@functools.cache
def imports(code):
    """The paths in the code's `use` statements, by the name that each brings in. A glob's name is its whole path."""
    found = {}
    for tree in USE.findall(code):
        while group := re.search(r"((?:\w+::)*)\{([^{}]*)\}", tree):
            items = [group[1] + item.strip() for item in group[2].split(",") if item.strip()]
            tree = tree.replace(group[0], ",".join(items), 1)
        for item in tree.split(","):
            path, _, alias = item.strip().partition(" as ")
            parts = path.removesuffix("::self").split("::")
            found[path if parts[-1] == "*" or alias == "_" else alias or parts[-1]] = parts
    return found


def resolve(modules, module, path, visited=frozenset()):
    """The module that defines what `path` names in `module`. A path into another crate gives `module` itself."""
    for index, name in enumerate(path):
        if name == "crate":
            module = ()
        elif name == "super":
            module = module[:-1]
        elif (*module, name) in modules:
            module = (*module, name)
        elif (module, name) in visited:
            break
        elif name != "self":
            visited |= {(module, name)}
            imported = imports(modules[module])
            if name in imported:
                return resolve(modules, module, [*imported[name], *path[index + 1 :]], visited)
            globs = [resolve(modules, module, each[:-1], visited) for each in imported.values() if each[-1] == "*"]
            defines = re.compile(rf"\b(?:struct|enum|trait|type|fn|const|static) {re.escape(name)}\b")
            return next((each for each in [module, *globs] if defines.search(modules[each])), module)
    return module


def cycles(source):
    """One cycle for each folder that has any."""
    modules = read_modules(source)
    folders = defaultdict(lambda: defaultdict(set))
    for module, code in modules.items():
        inline = [path.split("::") for path in set(PATH.findall(USE.sub("", code)))]
        for path in [*imports(code).values(), *inline]:
            target = resolve(modules, module, path)
            for level, (own, other) in enumerate(zip(module, target, strict=False)):
                if own != other:
                    folders[module[:level]][own].add(other)
                    break
    found = []
    for folder, graph in folders.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            found.append(" -> ".join("::".join([*folder, name]) for name in reversed(error.args[1])))
    return found


@pytest.mark.parametrize("crate", ["operator", "sidecar"])
def test_no_modules_depend_on_each_other(crate):
    source = ROOT / crate / "src"
    assert (source / "lib.rs").exists()
    assert cycles(source) == []


@pytest.mark.parametrize(
    ("code", "is_cycle"),
    [
        ("use crate::a::inner::A;", True),
        ("use super::{a::{self, A as Other}, Own};", True),
        ("use crate::Exported;", True),
        ("use crate::FromGlob;", True),
        ('fn f() { println!("{}", crate::a::name()); }', True),
        ("use crate::Own;\nuse other::a::A;", False),
        ('// crate::a::A\nconst TEXT: &str = "crate::a::A";', False),
        ("#[cfg(test)]\nmod tests {\n    use crate::a::A;\n}\n", False),
    ],
)
def test_a_cycle_is_found_however_the_import_is_written(tmp_path, code, is_cycle):
    (tmp_path / "a").mkdir()
    (tmp_path / "lib.rs").write_text("mod a;\nmod b;\npub use a::Exported;\npub use a::inner::*;\npub struct Own;")
    (tmp_path / "a/mod.rs").write_text("mod inner;")
    (tmp_path / "a/inner.rs").write_text("use crate::b::B;\npub struct FromGlob;")
    (tmp_path / "b.rs").write_text(code)
    assert bool(cycles(tmp_path)) == is_cycle
