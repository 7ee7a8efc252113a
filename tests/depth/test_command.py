"""`callframe depth` as scripts and people use it."""

import json
import subprocess
from pathlib import Path

import pytest

from callframe.cli import main
from tests.depth.listings import function
from tests.judges import gcc, need

FIRMWARE = Path(__file__).parents[2] / "examples" / "firmware"


def program(leaf=96):
    return "".join(
        [
            function("main", 16, "call leaf"),
            function("leaf", leaf),
            function("blind", 16, "jalr a0"),
            function("walk", 48, "beqz a0, 1f", "call walk", "1:"),
        ]
    )


@pytest.fixture
def depth(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.s").write_text(program())

    def run(*words, path="a.s"):
        status = main(["depth", str(path), "--abi", "ilp32", *words])
        out, err = capsys.readouterr()
        return status, out, " ".join((out + err).split())

    return run


def test_json_has_the_promised_shape(depth):
    document = json.loads(depth("--entry", "main", "--format", "json")[1])
    expected = {"name": "main", "bytes": 112, "bound": "at-most", "path": ["main", "leaf"], "unknowns": []}
    assert document["schema"] == 1
    assert expected.items() <= document["entries"][0].items()


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize(
    ("entry", "limit", "status", "said"),
    [
        ("main", "112", 0, ""),
        ("main", "0x6f", 1, "main exceeds its limit of 111 bytes by 1"),
        ("blind", "1K", 1, "blind is not bounded"),
        ("walk", "1,024", 1, "walk is unbounded"),
        ("mian", "1", 2, "did you mean 'main'?"),
        ("main", "lots", 2, "expected bytes"),
    ],
)
def test_a_limit_sets_the_status_and_says_why(depth, form, entry, limit, status, said):
    found, _, text = depth("--entry", entry, "--limit", limit, "--format", form)
    assert found == status
    assert said in text


def test_without_a_limit_nothing_fails(depth):
    status, _, text = depth("--stack-size", "480")
    assert status == 0
    assert "walk -> walk: 48 bytes a level; 10 levels fit in 480 bytes" in text


@pytest.mark.parametrize("old", ["old.s", "old.json"])
def test_compare_shows_what_grew(depth, old):
    Path("old.s").write_text(program(leaf=32))
    depth("--format", "json", "-o", "old.json", path="old.s")
    text = depth("--compare", old)[2]
    assert "main +64 at most 48 at most 112" in text
    assert "leaf +64 32 96" in text
    assert "walk +" not in text


@pytest.mark.parametrize("content", ["{", "[]", '{"schema": 1, "files": []}', '{"schema": 2}'])
def test_compare_refuses_other_json(depth, content):
    Path("old.json").write_text(content)
    status, _, text = depth("--compare", "old.json")
    assert (status, text.startswith("error: old.json"), "internal" in text) == (2, True, False)


def test_the_starter_never_replaces_the_facts(depth):
    Path("facts.toml").write_text("version = 1\n")
    assert depth("--facts", "facts.toml", "--starter", "-o", "./facts.toml")[0] == 2
    assert Path("facts.toml").read_text() == "version = 1\n"


def test_graphviz_reads_the_graph_and_keeps_odd_names(depth):
    Path("a.s").write_text(function("main", 16, 'call "a<b>&c"', "call main"))
    drawn = subprocess.run(
        [need("dot"), "-Tplain"],
        input=depth("--format", "dot")[1],
        capture_output=True,
        text=True,
        check=True,
    )
    assert (drawn.stdout.count("\nnode "), drawn.stdout.count("\nedge "), drawn.stderr) == (2, 2, "")
    assert "a<b>&c" in drawn.stdout


def test_the_firmware_keeps_its_budgets_as_a_linked_image_and_agrees_with_gcc(depth):
    flags = ["-march=rv32imac_zicsr", "-Os", "-fno-pic", "-fstack-usage", "-nostdlib", "-static"]
    sources = [FIRMWARE / "start.s", FIRMWARE / "firmware.c"]
    subprocess.run([*gcc("ilp32"), *flags, "-T", FIRMWARE / "link.ld", *sources, "-o", "image"], check=True)
    status, out, _ = depth("--facts", str(FIRMWARE / "facts.toml"), "--format", "json", path="image")
    rows = [line.split("\t") for line in next(Path().glob("*.su")).read_text().splitlines()]
    frames = {place.rpartition(":")[2]: int(size) for place, size, _ in rows}
    tick = frames["timer_isr"] + frames["heartbeat"] + frames["send"] + 64
    expected = [
        frames["console_task"] + frames["command_save"] + 96 + tick,
        frames["sensor_task"] + frames["send"] + 64 + tick,
    ]
    assert status == 0
    assert [each["bytes"] for each in json.loads(out)["entries"]] == expected
