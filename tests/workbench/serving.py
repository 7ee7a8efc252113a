"""Start `callframe serve`, talk to it, and open its page."""

import json
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit


class Server:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        self.url = urlsplit(self.address)
        assert self.url.port, "the first line of stdout is the address"

    def connect(self):
        return HTTPConnection(self.url.hostname, self.url.port, timeout=60)

    def request(self, path="", body=None, headers=None):
        """The status and the text. A relative `path` gets the token."""
        connection = self.connect()
        try:
            target = path if path.startswith("/") else self.url.path + path
            connection.request("GET" if body is None else "POST", target, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def ask(self, job, **draft):
        status, text = self.request(job, json.dumps(draft))
        assert status == 200, text
        return json.loads(text)

    def check(self, text, **choices):
        return self.ask("check", text=text, **choices)["builds"][0]


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def serving(*arguments, **options):
    command = [sys.executable, "-m", "callframe", "serve", "--port=0", "--no-browser", *map(str, arguments)]
    return started(command, **options)


def settle(page):
    """Waits for the result of the text as it is."""
    page.wait_for_selector('#bench[aria-busy="false"]')


@contextmanager
def open_workbench(chromium, server, *, scheme="light", width=1024, height=768):
    """Leaving the block asserts that the page was quiet, and spoke to no one but its server."""
    errors, strays = [], []
    page = chromium.new_page(color_scheme=scheme, viewport={"width": width, "height": height})
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("request", lambda request: request.url.startswith(server.address) or strays.append(request.url))
    try:
        page.goto(server.address)
        settle(page)
        yield page
    finally:
        page.close()
    assert not errors, errors
    assert not strays, strays
