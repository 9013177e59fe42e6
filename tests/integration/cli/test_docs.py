"""The links between pages, and the commands and programs of the README and guides as printed."""
import json
import re
import subprocess

import pytest
from harness import BUILD, PATIENCE_S, ROOT, SANITIZED

README = ROOT / "README.md"
DOCS = set(ROOT.glob("docs/**/*.md"))
PAGES = sorted({*ROOT.glob("*.md"), *ROOT.glob("tests/*/README.md"), *DOCS})
GUIDES = ROOT / "docs" / "guide"
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)

loads_the_library = pytest.mark.skipif(
    SANITIZED, reason="a plain program cannot load a sanitized library")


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


def broken_links(page):
    return [(target.name, anchor) for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))]


def block(page, start):
    """The one code block of `page` that begins with `start`."""
    [text] = [text for _, text in FENCED.findall(page.read_text("utf-8")) if text.startswith(start)]
    return text


@pytest.fixture
def shell(actstore, tmp_path):
    """Runs commands as if at the top of a built tree, and gives all that they print."""
    (tmp_path / "build").symlink_to(BUILD)
    for name in ("bindings", "examples", "include", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    env = {**actstore.env, "PATH": f"{BUILD}:{actstore.env['PATH']}",
           "PYTHONDONTWRITEBYTECODE": "1"}
    del env["ACTSTORE_CONNECTION"]

    def run(script, **variables):
        done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env={**env, **variables},
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                              timeout=PATIENCE_S)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_page_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[a](#a-title) [b](page.md#gone) [c](gone.md)\n")
    assert broken_links(page) == [("page.md", "gone"), ("gone.md", "")]


def test_the_readme_leads_to_every_page():
    reached, waiting = set(), {README}
    while waiting:
        reached |= waiting
        waiting = {target for page in waiting for target, _ in links(page)} & DOCS - reached
    assert DOCS - reached == set()


def test_the_readmes_commands_list_what_they_stored(shell):
    assert "orchard/media/thumbnail" in shell(block(README, "build/actstore put"))


def test_the_first_steps_end_in_cosmos_db(shell, sim):
    guide = GUIDES / "first-steps.md"
    shell(block(guide, "actstore put"))
    assert shell(block(guide, "actstore list orchard --status")).count("snip") == 2
    reasons = re.findall(r"answered by .*?\)", shell(block(guide, "actstore list orchard --since")))
    assert reasons == re.findall(r"`(answered by .*?)`", prose(guide))
    moved = shell(block(guide, "actstore init"), ACTSTORE_CONNECTION=sim.connection)
    assert moved.splitlines()[-1] == "3"


def test_the_incident_guide_shows_what_its_commands_print(shell):
    def blurred(text):
        return re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "TIME", text).split()

    steps = [step for kind, text in FENCED.findall((GUIDES / "debugging.md").read_text("utf-8"))
             if kind == "console" for step in text.split("$ ")[1:]]
    assert len(steps) > 5
    for step in steps:
        command, _, shown = step.partition("\n")
        assert blurred(shell(command)) == blurred(shown), command


@loads_the_library
def test_the_embedding_guides_program_lists_its_record(shell, tmp_path):
    (tmp_path / "app.c").write_text(block(GUIDES / "embedding.md", "#include"))
    listed = shell("cc -Wall -Werror app.c -Iinclude -Lbuild -lactstore -Wl,-rpath,build; ./a.out")
    assert [record["name"] for record in json.loads(listed)] == ["prune"]


@loads_the_library
def test_the_testing_guides_test_passes(shell, tmp_path):
    guide = GUIDES / "testing.md"
    (tmp_path / "test_expiry.py").write_text(
        block(guide, "from datetime") + block(guide, "def test_a_put"))
    assert "2 passed" in shell(block(guide, "LD_LIBRARY_PATH"))
