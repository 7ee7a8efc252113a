"""The figures of `run` and `abi`. Addresses and values can be read off the examples' instructions."""

import re

import pytest

import callframe
from callframe.cli import main
from tests.browser import open_page
from tests.figures.drawings import ROOT, hostile_source, row_of, texts
from tests.figures.test_in_browser import CLASHES

pytest.importorskip("unicorn")
RUN = ROOT / "examples" / "run"


def drawn(name, call, at="deepest", **options):
    return callframe.svg(callframe.run(RUN / name, call, at=at, **options))


def rows(svg):
    return re.search(r"<desc>\n(.*)\n</desc>", svg, re.DOTALL)[1].split("\n")


def addresses(svg, pattern):
    return [int(found[1], 16) for row in rows(svg) if (found := re.match(pattern, row))]


def test_each_level_has_its_frame_and_values():
    svg = drawn("recursion.s", "fact(4)")
    assert [text for text in texts(svg) if text.startswith("fact(a0")] == [
        f"fact(a0={n})" for n in (4, 3, 2, 1)
    ]
    assert re.findall(r"saved s0 = (\d)\n", svg) == ["4", "3", "2"]
    (sp,) = addresses(svg, r"sp = (\w+)")
    assert addresses(svg, r"(\w+): return address") == [sp + 12 + 16 * level for level in (3, 2, 1, 0)]
    assert "guard page" not in texts(svg)


@pytest.mark.parametrize(
    ("at", "calls", "saved"), [("fact", 1, 1), (13, 3, 3), ("step=1", 1, 0), ("end", 1, 0)]
)
def test_the_moment_can_be_chosen(at, calls, saved):
    svg = drawn("recursion.s", "fact(4)", at)
    assert (sum(row.startswith("fact(a0") for row in rows(svg)), svg.count("saved s0 = ")) == (calls, saved)


def test_the_deepest_moment_is_that_of_the_lowest_sp():
    text = "f: push %rax; call big; call a; pop %rcx; ret\na: call b; ret\nb: ret\n"
    text += "big: sub $800, %rsp; add $800, %rsp; ret"
    svg = callframe.svg(callframe.run(text=text, call="f()", abi="sysv64", at="deepest"))
    assert "big()" in texts(svg)
    assert "2 calls, 824 bytes" in svg


def test_a_deep_stack_keeps_its_ends_with_their_present_values():
    source = """
        void down(int *p, int n) { if (n) down(p, n - 1); else *p = 77; }
        int top(void) { int kept = 5; down(&kept, 3000); return kept; }
    """
    run = callframe.run(text=source, call="top()", language="c", abi="ilp32", flags="-O0", at="deepest")
    svg = run._repr_svg_()
    assert "77" in row_of(svg, "kept")[1]
    assert f"{3002 - 7:,} more calls of down" in svg
    assert re.findall(r": n = (\d+)", svg) == ["3000", "2999", "3", "2", "1", "0"]


@pytest.mark.parametrize(("guard", "skipped"), [("4K", True), ("64K", False)])
def test_the_guard_has_the_size_that_is_asked_for(guard, skipped):
    run = callframe.run(RUN / "large_frame.s", "unprobed()", stack_size="16K", guard_size=guard, at="deepest")
    svg = callframe.svg(run)
    assert run.overflow.skipped_guard == skipped
    assert f": guard page = {guard[:-1]} KiB" in svg
    assert (f"{8 + 40960 - 16384 - 4096:,} bytes past the guard" in texts(svg)) == skipped


def test_a_moment_that_never_comes_is_refused(capsys):
    command = ["run", str(RUN / "recursion.s"), "--call", "fact(1)"]
    for words in (["13"], ["step=999"], ["fcat"]):
        assert main([*command, "--format", "svg", "--at", *words]) == 2
        assert "--at: " in capsys.readouterr().err
    assert main([*command, "--at", "end"]) == 2
    assert callframe.run(RUN / "recursion.s", "fact(1)")._repr_svg_() is None


def test_register_classes_are_those_of_the_specifications():
    found = rows(callframe.svg(callframe.conventions("win64", "ilp32")))
    assert {
        "caller saves, arguments: rcx, rdx, r8, r9, xmm0-xmm3",
        "callee saves, preserved: rbx, rbp, rsi, rdi, r12-r15, xmm6-xmm15",
        "caller saves, temporaries: t0-t6",
        "caller saves, return address: ra",
        "never changed, reserved: gp, tp",
    } <= set(found)


def test_marks_draw_what_the_commands_do(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (RUN / "recursion.s").read_text()
    (tmp_path / "f.s").write_text(source)
    commands = {"a.svg": "run f.s --call fact(3) --at 13", "b.svg": "abi sysv32,lp64d"}
    (tmp_path / "d.md").write_text(
        "".join(f"<!-- callframe {c} -->\n![]({n})\n\n" for n, c in commands.items())
    )
    callframe.figures("d.md")
    for name, command in commands.items():
        assert main([*command.split(), "--format", "svg"]) == 0
        assert capsys.readouterr().out == (tmp_path / name).read_text()
    (tmp_path / "f.s").write_text(source.replace("8(sp)", "4(sp)"))
    assert [each.state for each in callframe.figures("d.md", check=True)] == ["stale", "current"]


def test_no_text_clashes_in_a_browser(chromium, tmp_path):
    hostile = hostile_source(tmp_path)
    hostile.write_text(hostile.read_text() + "void callee(char *p) { *p = 1; } int main(void) { bad(); }")
    figures = [
        drawn("runaway.s", "halve(7)", stack_size="4K"),
        drawn("runaway.s", "halve(6)", stack_size=80),
        drawn("large_frame.s", "unprobed()", abi="win64"),
        drawn("variadic.c", "mean(3, 1.5, 2.5, 5.0)", abi="sysv64", flags="-O0"),
        callframe.svg(callframe.run(hostile, abi="sysv64", flags="-O0", at="deepest")),
        callframe.svg(callframe.conventions("all")),
    ]
    (tmp_path / "page.html").write_text("<!doctype html>" + "".join(figures))
    with open_page(chromium, tmp_path / "page.html") as page:
        assert page.evaluate(CLASHES, None) == []


def test_an_array_of_variable_length_is_not_called_unused():
    source = "void use(volatile char *p) { *p = 1; } void f(int n) { char a[n]; use(a); }"
    run = callframe.run(text=source, call="f(320)", language="c", abi="lp64d", flags="-O0", at="deepest")
    assert "a[320] (320 bytes)" in texts(callframe.svg(run))
