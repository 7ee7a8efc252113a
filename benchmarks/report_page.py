"""How long the HTML report of a large library takes to write, to open and to answer.

Run it from the repository's root: python -m benchmarks.report_page [LIBRARY] [--commands show,check,depth]
The default is the system's x86-64 glibc. Times are by the clock, so run it on an idle machine.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.markdown import print_table
from callframe.cli import main as callframe
from tests.browser import browser, open_page

_ROUNDS = 3
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_PICK_LONGEST = """() => {
  const length = (each) => each.frame?.lines.length ?? 0;
  pickFunction(DATA.functions.reduce((one, other) => (length(other) > length(one) ? other : one)));
}"""


def _timings(chromium, path: Path) -> tuple[float, float, float]:
    """Seconds until the first function is painted, for a search, and to paint the longest function."""
    with open_page(chromium, path) as page:
        page.wait_for_selector("#listing .instruction", state="attached")
        page.evaluate(_PAINTED)
        opened = page.evaluate("performance.now()") / 1000
        start = time.perf_counter()
        page.fill("#search", "printf")
        page.evaluate(_PAINTED)
        searched = time.perf_counter()
        page.evaluate(_PICK_LONGEST)
        page.evaluate(_PAINTED)
        return opened, searched - start, time.perf_counter() - searched


def _row(chromium, command: str, library: str, folder: Path) -> list[object]:
    page = folder / f"{command}.html"
    start = time.process_time()
    callframe([command, library, "--format=html", f"--output={page}", *(["--jobs=1"] * (command != "show"))])
    written = time.process_time() - start
    medians = map(statistics.median, zip(*(_timings(chromium, page) for _ in range(_ROUNDS)), strict=True))
    return [
        command,
        f"{page.stat().st_size / 1e6:.1f}",
        f"{written:.0f}",
        *(f"{each:.2f}" for each in medians),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", nargs="?", default="/usr/lib/x86_64-linux-gnu/libc.so.6")
    parser.add_argument("--commands", default="show,check,depth")
    parser.add_argument("--keep", metavar="FOLDER", help="leave the pages in this folder")
    args = parser.parse_args()
    header = ["Page", "MB", "CPU to write (s)", "Open (s)", "Search (s)", "Longest function (s)"]
    with tempfile.TemporaryDirectory() as scratch, browser() as chromium:
        folder = Path(args.keep or scratch)
        print_table(header, (_row(chromium, each, args.library, folder) for each in args.commands.split(",")))


if __name__ == "__main__":
    main()
