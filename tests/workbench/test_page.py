"""The workbench in Chromium, used as a learner would."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.workbench.serving import open_workbench, serving, settle

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)

SAVES = "# abi: ilp32\n.globl f\nf:\n  addi sp, sp, -32\n  sw s1, 28(sp)\n  li s1, 1\n  lw s1, 28(sp)\n"
SAVES += "  addi sp, sp, 32\n  ret\n"


def pane(page, index=0):
    return page.locator("#frames iframe").nth(index).content_frame


def row(page, line):
    return page.locator(f'.row[data-line="{line}"]')


def go_to(page, line):
    row(page, line).locator(".line-number").click()


def write(page, text):
    """As one paste. Playwright's `fill` makes an edit of each line."""
    page.evaluate("(text) => { editor.area.focus(); editor.replace(0, editor.text.length, text, 0); }", text)
    settle(page)


def choose(page, menu, label):
    if not page.is_visible(menu):
        page.click("#settings")
    page.select_option(menu, label=label)
    settle(page)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def saved(page, entry):
    with page.expect_download() as download:
        page.select_option("#save", entry)
    return Path(download.value.path()).read_text("utf-8")


def words_of(svg):
    return " ".join(ElementTree.fromstring(svg).itertext())


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("width", "height", "scheme"), [(360, 740, "dark"), (1024, 768, "light"), (1920, 1080, "dark")]
)
def test_type_see_mend_compare_and_run(chromium, server, width, height, scheme):
    pytest.importorskip("unicorn")
    with open_workbench(chromium, server, width=width, height=height, scheme=scheme) as page:
        write(page, SAVES)
        expect(page.locator("#status")).to_contain_text("1 ok")
        expect(row(page, 4).locator(".token-keyword")).to_have_text("addi")
        assert page.locator(".depth").all_inner_texts()[3:9] == ["0", "32", "32", "32", "32", "0"]

        slot = pane(page).locator(".slot", has_text="saved s1")
        for line, state in [(4, "absent"), (5, "empty"), (6, None)]:
            go_to(page, line)
            expect(pane(page).locator("#moment")).to_contain_text(f"on line {line}")
            classes = slot.get_attribute("class").split()
            assert next((each for each in ("absent", "empty") if each in classes), None) == state
        expect(slot).to_contain_text("sp+28")
        expect(slot).to_be_in_viewport()

        press(page, "ArrowDown", "Home")
        page.keyboard.type("#")
        expect(row(page, 6)).to_contain_class("error")
        expect(page.locator("#problems")).to_contain_text("s1 must be preserved")
        expect(pane(page).locator("#verdict")).to_have_text("violation")
        page.locator("#problems button", has_text="line 9").click()
        expect(row(page, 9)).to_contain_class("current")
        press(page, "Control+z")
        expect(page.locator("#status")).to_contain_text("1 ok")
        assert not page.locator(".row.marked").count()

        choose(page, "#second_abi", "lp64")
        expect(pane(page, 1).locator("#about")).to_contain_text("lp64")
        one, other = (each.bounding_box() for each in page.locator("#frames iframe").all())
        assert (one["y"] == other["y"]) == (width > 720)
        assert fits(page)

        page.fill("#call", "f()")
        page.click("#run")
        player = page.frame_locator("#player")
        player.locator("#step").click()
        player.locator("#step").click()
        expect(player.locator("#stack")).to_contain_text("saved s1")
        assert fits(page)
        page.click("#close-player")
        expect(page.locator("#text")).to_be_focused()


def test_an_error_is_on_its_line_and_the_old_frame_has_no_verdict(chromium, server):
    with open_workbench(chromium, server) as page:
        write(page, SAVES.replace("li s1, 1", "<b>frob</b> s1"))
        expect(row(page, 6)).to_contain_class("error")
        expect(page.locator("#problems")).to_contain_text("<b>frob</b>")
        expect(pane(page).locator("#obstacle")).to_contain_text("from before")
        expect(pane(page).locator("#verdict")).to_be_hidden()
        page.click("#run")
        expect(page.locator("#alert")).to_contain_text("line 6")
        expect(page.locator("#playing")).to_be_hidden()


def test_indentation_undo_and_reload(chromium, server):
    with open_workbench(chromium, server) as page:
        write(page, "")
        page.keyboard.type("f:\nnop\nret")
        typed = "f:\n        nop\n        ret"
        assert page.input_value("#text") == typed
        press(page, "Shift+ArrowUp", "Shift+Tab")
        assert page.input_value("#text") == "f:\nnop\nret"
        press(page, "Control+z")
        assert page.input_value("#text") == typed
        press(page, "Control+Shift+z", "Tab")
        assert page.input_value("#text") == typed
        press(page, "Escape", "Tab")
        expect(page.locator("#text")).not_to_be_focused()

        page.select_option("#abi", "lp64f")
        page.reload()
        assert (page.input_value("#text"), page.input_value("#abi")) == (typed, "lp64f")
        choose(page, "#example", "C: locals and a call")
        page.reload()
        page.click("#undo")
        assert page.input_value("#text") == typed

        choose(page, "#language", "C")
        write(page, "")
        expect(page.locator("#level")).to_be_visible()
        page.keyboard.type("int f(void) {\nreturn 1;\n}")
        assert page.input_value("#text") == "int f(void) {\n    return 1;\n}"


def test_the_colours_stay_under_the_text_as_it_scrolls(chromium, server):
    with open_workbench(chromium, server) as page:
        write(page, "f:\n" + "\tnop\n" * 300 + "\tli\ta0," + " " * 200 + "77\n\tret")
        press(page, "Control+End", "ArrowUp", "End")
        number = row(page, 302).locator(".token-number")
        expect(number).to_be_in_viewport()
        page.wait_for_timeout(300)  # The scroll is animated.
        number.dblclick(force=True)
        assert page.evaluate("getSelection().toString()") == "77"


def test_c_shows_its_instructions_and_every_figure_is_saved(chromium, server):
    pytest.importorskip("unicorn")
    with open_workbench(chromium, server, width=1920, height=1080) as page:
        choose(page, "#example", "C: two ABIs side by side")
        go_to(page, 5)
        expect(pane(page, 1).locator("#name")).to_have_text("weigh")
        go_to(page, 11)
        pane(page).locator(".instruction", has_text="call").click()
        expect(row(page, 10)).to_contain_class("current")
        expect(pane(page).locator("#moment")).to_contain_text("call")
        # Of seven integers, System V passes six in registers and Microsoft four.
        assert [pane(page, side).locator(".box.slot-outgoing-argument").count() for side in (0, 1)] == [1, 3]

        for entry in ("cursor", "frame", "listing"):
            words = words_of(saved(page, entry))
            assert "caller's rbp" in words and "shadow space" in words
            assert ("call weigh" in words) == (entry != "frame")
        assert saved(page, "source") == page.input_value("#text")

        page.focus("#text")
        press(page, "Control+Enter")
        page.frame_locator("#player").locator("#step").click()
        assert "return address" in words_of(saved(page, "stack"))
        assert "<path" in saved(page, "plot")
        page.fill("#call", "score(11)")
        expect(page.locator("#run-status")).to_contain_text("before your last change")


def test_it_follows_a_file_and_keeps_what_was_typed(chromium, tmp_path):
    path, draft = tmp_path / "mine.s", tmp_path / "mine.s~"
    path.write_bytes(SAVES.replace("\n", "\r\n").encode())
    with serving(path) as server, open_workbench(chromium, server) as page:
        text = page.locator("#text")
        expect(text).to_have_value(SAVES)

        broken = SAVES.replace("  lw s1, 28(sp)\n", "")
        draft.write_text(broken)
        path.unlink()
        expect(page.locator("#disk")).to_contain_text("cannot read it")
        os.replace(draft, path)
        expect(row(page, 6)).to_contain_class("error")
        expect(page.locator("#disk")).to_be_hidden()

        typed = f"{broken}# mine"
        write(page, typed)
        page.reload()
        expect(page.locator("#disk")).to_contain_text("never written")
        assert path.read_text() == broken
        path.write_text(SAVES)
        expect(page.locator("#disk")).to_contain_text("was saved")
        expect(text).to_have_value(typed)
        page.click("#take-file")
        expect(text).to_have_value(SAVES)
        page.click("#undo")
        expect(text).to_have_value(typed)

        part = tmp_path / "inner" / "size.inc"
        part.parent.mkdir()
        part.write_text(".equ SIZE, 32\n")
        (tmp_path / "inner" / "all.inc").write_text('.include "size.inc"\n')
        path.write_text('.include "inner/all.inc"\n' + SAVES.replace("-32", "-SIZE"))
        expect(page.locator("#disk")).to_contain_text("was saved")
        page.click("#take-file")
        expect(page.locator("#status")).to_contain_text("1 ok")
        part.write_text(".equ SIZE, 48\n")
        expect(page.locator("#problems")).to_contain_text("16 bytes too low")
