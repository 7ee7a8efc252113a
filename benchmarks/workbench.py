"""How long the workbench takes from the last key to the painted result, for a hundred lines.

Run it from the repository's root, on Linux: python -m benchmarks.workbench
The time includes the pause that the page waits for. Each edit changes a constant, so nothing can be reused.
"""

import os
import statistics
from pathlib import Path

from benchmarks.markdown import print_table
from tests.browser import browser
from tests.workbench.serving import open_workbench, serving, settle

_ROUNDS = 15
_LINES = 100
_RISCV = """\
.globl f{0}
f{0}:
    addi sp, sp, -16
    sw ra, 12(sp)
    sw s0, 8(sp)
    sw s1, 4(sp)
    mv s0, a0
    li s1, 0
next{0}:
    lw a0, 0(s0)
    call weigh
    add s1, s1, a0
    lw s0, 4(s0)
    bnez s0, next{0}
    lw s1, 4(sp)
    lw s0, 8(sp)
    lw ra, 12(sp)
    addi sp, sp, 16
    addi a0, a0, 1
    ret
"""
_C = """\
#include <stdio.h>
#include <string.h>
int f{0}(const char *text, int width)
{{
    char line[64];
    int used = 0, lines = 0;
    memset(line, 0, sizeof line);
    for (; *text; text++) {{
        if (*text == ' ' && used >= width) {{
            printf("%d: %s\\n", lines++, line);
            memset(line, 0, sizeof line);
            used = 0;
        }} else if (used < 63) {{
            line[used++] = *text;
        }}
    }}
    if (used)
        puts(line);
    return lines + 1;
}}
"""
_CASES = [
    ("RISC-V assembly", _RISCV, {}),
    ("C at `-O0`", _C, {"level": "-O0"}),
    ("C at `-O2`", _C, {"level": "-O2"}),
    ("C at `-O2`, two ABIs", _C, {"level": "-O2", "second_abi": "lp64d"}),
]
_WATCH = """() => {
  window.took = new Promise((done) => {
    let key;
    editor.area.addEventListener("keydown", (event) => (key = event.timeStamp), { once: true });
    new MutationObserver((_, observer) => {
      if (byId("bench").ariaBusy === "true") return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - key)));
    }).observe(byId("bench"), { attributeFilter: ["aria-busy"] });
  });
}"""


def _server_cpu(pid: int) -> float:
    """Seconds of a process, its workers, and the compilers that they have waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for each in lists for child in each.read_text().split()]
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(_server_cpu, children))


def _row(chromium, server, title: str, function: str, choices: dict[str, str]) -> list[str]:
    text = "".join(function.format(number) for number in range(_LINES // function.count("\n")))
    assert text.count("\n") == _LINES
    with open_workbench(chromium, server, width=1920, height=1080) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def cpu() -> tuple[float, float]:
            metrics = {
                each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
            }
            return _server_cpu(server.process.pid), metrics["ProcessTime"]

        page.evaluate("(text) => editor.replace(0, editor.text.length, text)", text)
        for menu, value in choices.items():
            page.select_option(f"#{menu}", value)
        settle(page)
        page.focus("#text")
        times, before, at = [], cpu(), text.rindex("1")
        for number in range(_ROUNDS):
            page.evaluate("(at) => editor.area.setSelectionRange(at, at + 1)", at)
            page.evaluate(_WATCH)
            page.keyboard.press(str(2 + number % 8))
            times.append(page.evaluate("window.took"))
            assert "5 ok" in page.inner_text("#status")
        spent = [1000 * (end - start) / _ROUNDS for start, end in zip(before, cpu(), strict=True)]
    return [title, *(f"{each:.0f}" for each in (min(times), statistics.median(times), max(times), *spent))]


def main() -> None:
    with serving() as server, browser() as chromium:
        header = ["100 lines", "Best (ms)", "Median", "Worst", "Server's CPU (ms)", "Page's CPU (ms)"]
        print_table(header, (_row(chromium, server, *case) for case in _CASES))
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
