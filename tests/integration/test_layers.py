"""The include check, with the project's own table, on made-up files."""
import subprocess
from pathlib import Path

import pytest

CI = Path(__file__).resolve().parents[2] / ".ci"


@pytest.fixture
def check(tmp_path):
    """Checks a file whose second line is `line`, and gives the exit status and the output."""
    def run(path, line):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(f"/* Made up. */\n{line}\n")
        done = subprocess.run(["awk", "-f", CI / "includes.awk", CI / "layers.txt", path],
                              cwd=tmp_path, text=True, capture_output=True)
        return done.returncode, done.stdout + done.stderr
    return run


@pytest.mark.parametrize("folder, header", [
    # Upwards.
    ("base", "io/loop.h"),
    ("io", "record/record.h"),
    ("record", "backend/store.h"),
    ("backend/sqlite", "mux/mux.h"),
    ("packing", "stream/stream.h"),
    ("stream", "persist/persist.h"),
    ("persist", "api/handle.h"),
    ("api", "cli/cli.h"),
    # Upwards among subfolders.
    ("backend", "backend/sqlite/database.h"),
    ("backend/cosmos/rest", "backend/cosmos/sql.h"),
    ("backend/cosmos/rest", "backend/store.h"),
    ("backend/cosmos/rest", "record/record.h"),
    ("mux/control", "mux/coverage/coverage.h"),
    ("mux/control", "mux/mux.h"),
    ("mux/coverage", "mux/internal.h"),
    # Sideways.
    ("backend/sqlite", "backend/cosmos/sql.h"),
    ("packing", "mux/mux.h"),
    ("persist/sources/kafka", "persist/sinks/archive/archive.h"),
    ("persist/sinks/archive", "persist/sources/kafka/broker.h"),
    # Behind the multiplexer's header.
    ("stream", "mux/internal.h"),
    ("persist", "mux/control/watermark.h"),
    ("api", "mux/load/lanes.h"),
    # A backend's own headers.
    ("mux", "backend/sqlite/database.h"),
    ("packing", "backend/cosmos/documents.h"),
    ("api", "backend/cosmos/rest/connection.h"),
    # The program.
    ("cli", "api/handle.h"),
    ("cli/put", "record/record.h"),
    ("serve", "io/loop.h"),
    ("serve", "cli/cli.h"),
])
def test_a_forbidden_include_fails(check, folder, header):
    assert check(f"src/{folder}/a.c", f'#include "{header}"') == (
        1, f"src/{folder}/a.c:2: {folder} may not include {header}\n")


@pytest.mark.parametrize("path, line, words", [
    ("src/cache/a.c", "", "the folder src/cache has no row"),
    ("src/mux/cache/a.h", "", "the folder src/mux/cache has no row"),
    ("src/a.c", "", "has no row"),
    ("src/base/a.c", "  #  include <io/loop.h>", "base may not include io/loop.h"),
    ("src/base/a.c", '#include "../io/loop.h"', "is a relative path"),
    ("src/stream/a.c", '#include "stream/../mux/internal.h"', "is a relative path"),
    ("src/backend/a.c", '#include "sqlite/database.h"', "by its path from src/"),
    ("src/base/a.c", "#include HEADER", "by its path from src/"),
    ("tests/support/a.c", '#include "mux/internal.h"', "may not include mux/internal.h"),
    ("src/api/location.c", '#include "backend/cosmos/sql.h"', "may not include"),
    ("bench/a.c", '#include "mux/load/lanes.h"', "may not include mux/load/lanes.h"),
])
def test_there_is_no_way_around_the_table(check, path, line, words):
    status, output = check(path, line)
    assert status == 1 and words in output


@pytest.mark.parametrize("path, line", [
    ("src/base/a.c", "#include <sys/queue.h>"),
    ("src/serve/a.c", "#include <actstore/actstore.h>"),
    ("src/serve/a.c", '#include "base/json.h"'),
    ("src/mux/load/a.c", '#include "mux/load/lanes.h"'),
    ("src/backend/cosmos/a.c", '#include "backend/cosmos/rest/request.h"'),
    ("src/persist/sinks/a.c", '#include "mux/mux.h"'),
    ("src/api/location.c", '#include "backend/cosmos/rest/connection.h"'),
    ("tests/support/a.c", '#include "mux/mux.h"'),
    ("tests/unit/mux/a.c", '#include "mux/coverage/coverage.h"'),
    ("tools/cosmos-sim/a.c", '#include "gateway.h"'),
])
def test_an_allowed_include_passes(check, path, line):
    assert check(path, line) == (0, "")
