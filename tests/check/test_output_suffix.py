"""The name of the output chooses the format."""

import pytest

from callframe.cli.program import main


@pytest.fixture
def written(tmp_path):
    source = tmp_path / "f.s"
    source.write_text(".globl f\nf: mov $20, %eax\nint $0x80\nret\n")

    def run(command, name, *more):
        main([command, str(source), "--abi", "sysv32", "--no-config", "-o", str(tmp_path / name), *more])
        return (tmp_path / name).read_text()

    return run


@pytest.mark.parametrize(
    ("command", "name", "form"),
    [
        ("show", "g.SVG", "svg"),
        ("check", "r.json", "json"),
        ("check", "r.sarif.json", "sarif"),
        ("depth", "d.gv", "dot"),
        ("show", "g.txt", "text"),
    ],
)
def test_suffix_chooses(written, command, name, form):
    assert written(command, name) == written(command, "other", "--format", form)


def test_format_prevails(written):
    assert written("show", "g.svg", "--format", "text") == written("show", "other")


def test_suffix_of_a_format_that_the_command_lacks_gets_a_note(written, capsys):
    assert written("check", "r.svg") == written("check", "other")
    assert "no format svg" in capsys.readouterr().err


@pytest.mark.parametrize(("syntax", "text"), [("att", "int $0x80"), ("intel", "int 0x80")])
def test_interrupt_is_listed_as_objdump_prints_it(written, syntax, text):
    assert text in written("show", "listing", "--listing", "--syntax", syntax)
