"""docs/architecture.md names every module, and none that does not exist."""

import re

import pytest

from support import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()


@pytest.mark.parametrize("crate", ["sidecar", "operator"])
def test_the_page_matches_the_folders(crate):
    section = PAGE.split(f"## Inside the {crate}\n")[1].split("\n#")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    named, source = set(re.findall("`(.*?)`", first_cells)), ROOT / crate / "src"
    assert {name.split("/")[0] for name in named} == {path.stem for path in source.iterdir()} - {"lib", "main"}
    assert all((source / name).is_dir() for name in named if "/" in name)
