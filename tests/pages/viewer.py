"""One browser tab that many tests share, since opening one takes longer than most of them."""

from pathlib import Path

from callframe.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
SIZES = [(360, 640), (1024, 768), (1920, 1080)]
IN_VIEW = """(node) => {
  const box = node.getBoundingClientRect();
  const [x, y] = [Math.min(box.left + 5, box.right), (box.top + box.bottom) / 2];
  return box.top >= 0 && box.bottom <= innerHeight + 1 && node.contains(document.elementFromPoint(x, y));
}"""


class Viewer:
    def __init__(self, chromium, folder):
        self.folder, self.complaints, self._pages = folder, [], {}
        self.page = page = chromium.new_page()
        page.set_default_timeout(10_000)
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", lambda each: each.url.startswith("file:") or self.complaints.append(each.url))

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def open(self, command, *words, size=(1024, 768), scheme="light"):
        """The page of a command, which is run once however often it is asked for."""
        key = (command, *map(str, words))
        if key not in self._pages:
            self._pages[key] = self.folder / f"{len(self._pages)}.html"
            assert main([command, "--format", "html", "-o", str(self._pages[key]), *key[1:]]) in (0, 1)
        return self.visit(self._pages[key], size, scheme)

    def visit(self, path, size=(1024, 768), scheme="light"):
        self.resize(*size)
        self.page.emulate_media(color_scheme=scheme)
        self.page.goto(path.as_uri())
        return self.page

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.page.locator(selector).all_inner_texts()]

    def press(self, selector):
        """A click with no scrolling and no waiting."""
        self.page.locator(selector).first.dispatch_event("click")

    def in_view(self, selector):
        return self.page.locator(selector).first.evaluate(IN_VIEW)

    def leave_and_return(self):
        self.page.goto(self.file("elsewhere.html", '<link rel="icon" href="data:,">').as_uri())
        self.page.go_back()
