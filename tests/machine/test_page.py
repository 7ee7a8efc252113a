"""The page of a run, in Chromium."""

import pytest

from callframe.cli import main
from tests.browser import browser, open_page


@pytest.fixture(scope="module")
def chromium():
    with browser() as instance:
        yield instance


@pytest.fixture
def page_of(chromium, tmp_path):
    def make(*words, scheme="light"):
        main(["run", "--format", "html", "-o", str(tmp_path / "run.html"), *map(str, words)])
        return open_page(chromium, tmp_path / "run.html", scheme=scheme)

    return make


def register(page, name):
    return page.inner_text(f"[data-name={name}] .value")


def cells(page):
    """Of the innermost frame."""
    labels, values = (page.locator(f".innermost .{part}").all_inner_texts() for part in ("label", "value"))
    return dict(zip(labels, values, strict=True))


def test_it_plays_both_ways(page_of):
    with page_of("examples/run/recursion.s", "--call", "fact(5)") as page:
        page.click("#source .line:nth-child(13)")
        page.select_option("#speed", "600")
        page.click("#play")
        page.wait_for_selector("#source .line.breakpoint.current")
        assert page.locator(".frame").count() == 4
        assert (register(page, "a0"), register(page, "s0"), cells(page)["saved s0"]) == ("1", "2", "3")
        assert cells(page)["return address"] == "fact, line 13"
        assert page.inner_text("#event") == "fact(a0=1) returned 1"
        page.keyboard.press("ArrowLeft")
        assert page.locator(".frame").count() == 5
        page.click("#source .line:nth-child(13)")
        page.click("#out")
        page.click("#out")
        assert (page.locator(".frame").count(), register(page, "a0")) == (3, "2")
        page.click("#last")
        assert page.inner_text("#event") == "fact(5) = 120"
        page.click("#rewind")
        page.wait_for_selector("#position:has-text('step 0 of')")
        assert (register(page, "a0"), page.locator(".cell").count()) == ("5", 0)


def test_the_plot_follows_the_stack_and_seeks(page_of):
    with page_of("examples/run/recursion.s", "--call", "fact(5)", scheme="dark") as page:
        assert page.get_attribute("#plot-area", "d").count("V") == 1 + 5 + 5 + 1
        assert "80 at the bottom" in page.inner_text("#plot-scale")
        box = page.locator("#plot").bounding_box()
        page.mouse.click(box["x"] + 0.6 * box["width"], box["y"] + 10)
        assert "depth 5" in page.inner_text("#position")


def test_a_long_run_is_recorded_up_to_its_violation(page_of, tmp_path):
    path = tmp_path / "late.s"
    path.write_text(".globl f\nf: li t0, 3000\nloop: addi t0, t0, -1\n bnez t0, loop\n li s1, 4\n ret\n")
    with page_of(path, "--call", "f()", "--max-trace", "50") as page:
        page.keyboard.press("Home")
        assert "starts after 5,954 instructions" in page.inner_text("#event")
        page.keyboard.press("End")
        assert "ret" in page.inner_text("#source .current")
        assert "callee-saved" in page.inner_text("#event")
        assert "it is never saved" in page.inner_text("#report")


def test_variables_are_named_and_users_text_stays_text(page_of, tmp_path):
    path = tmp_path / "<i>.c"
    markup = "</script><img src=x>"
    path.write_text(
        f'int puts(const char *);\nint main(void) {{\ndouble half = 0.5;\nreturn puts("{markup}");\n}}\n'
    )
    with page_of(path, "--", "-O0") as page:
        page.click("#last")
        for _ in range(3):
            page.click("#back")
        assert cells(page)["half"] == "0.5"
        assert page.inner_text("#output").strip() == markup
        assert page.locator("img, i").count() == 0
        assert "lost" in page.get_attribute("[data-name=r10]", "class")
