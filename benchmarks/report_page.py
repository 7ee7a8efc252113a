"""How long HTML reports take to open in headless Chromium.

Run it from the repository's root: python -m benchmarks.report_page PAGE...
Each figure is the best of five, and the page of a one-function file is measured in the same run.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.markdown import print_table
from callframe.cli import main as callframe
from tests.browser import browser

_ROUNDS = 5
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def _opening(chromium, path: Path) -> tuple[float, float]:
    """Seconds until the first function is painted: by the clock, and of the page's process's CPU."""
    page = chromium.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(path.resolve().as_uri())
    page.wait_for_selector("#listing .instruction", state="attached")
    page.evaluate(_PAINTED)
    clock = page.evaluate("performance.now()") / 1000
    metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
    page.close()
    return clock, metrics["ProcessTime"]


def _row(chromium, path: Path) -> list[object]:
    best = map(min, zip(*(_opening(chromium, path) for _ in range(_ROUNDS)), strict=True))
    return [path.stem, f"{path.stat().st_size / 1e6:.1f}", *(f"{seconds:.2f}" for seconds in best)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", metavar="PAGE", nargs="+", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, browser() as chromium:
        small = Path(scratch, "one function.html")
        callframe(
            ["show", "examples/frames/checksum.c", "--abi=sysv64", "--format=html", f"--output={small}"]
        )
        rows = (_row(chromium, path) for path in (small, *args.pages))
        print_table(["Page", "MB", "Opens in (s)", "CPU (s)"], rows)


if __name__ == "__main__":
    main()
