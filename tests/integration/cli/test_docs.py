"""The README's commands and C program as printed, and the links between pages."""
import re
import subprocess

import pytest
from harness import BUILD, PATIENCE_S, ROOT, SANITIZED

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub derives them from headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.M)}


def links(page):
    """Each relative link, as a path and an anchor."""
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert [f"{target}#{anchor}" for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {target for target, _ in links(ROOT / "README.md")}


@pytest.mark.skipif(SANITIZED, reason="a plain program cannot load a sanitized library")
def test_the_readmes_program_lists_what_its_commands_stored(actstore, tmp_path):
    readme = (ROOT / "README.md").read_text("utf-8")
    blocks = FENCED.findall(readme)
    [commands] = [text for _, text in blocks if text.startswith("build/actstore put")]
    [program] = [text for language, text in blocks if language == "c"]
    [compile_and_run] = re.findall(r"`(cc app\.c .*?)`", readme)
    (tmp_path / "app.c").write_text(program)
    for name, target in [("build", BUILD), ("include", ROOT / "include"),
                         ("tests", ROOT / "tests")]:
        (tmp_path / name).symlink_to(target)

    def shell(script):
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=actstore.env, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=PATIENCE_S).stdout

    assert "orchard/media/thumbnail" in shell(commands)
    assert shell(compile_and_run) == actstore("list", "orchard", "--json").stdout
