import io
import zipfile

import pytest

from callframe.errors import CallframeError
from callframe.load import containers, load
from callframe.load.containers import members
from callframe.toolchain.tools import embedded
from tests.load.building import binutil, installed, run, with_clang

NAMES = ["a.o", "a member with a long name.o"]


@pytest.fixture
def objects(tmp_path):
    texts = ("int f(void) { return 1; }", "int g(void) { return 2; }")
    paths = (with_clang(tmp_path, "x86_64-linux-gnu", t, output=n) for t, n in zip(texts, NAMES, strict=True))
    return [path.read_bytes() for path in paths]


def archived(folder, *arguments):
    run(*embedded("ar"), "qcs", "lib.a", *arguments, cwd=folder)
    return (folder / "lib.a").read_bytes()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize("form", ["--format=gnu", "--format=bsd", "--format=coff", "--thin"])
def test_forms_of_archive(tmp_path, objects, form):
    path = str(tmp_path / "lib.a")
    found = list(members(archived(tmp_path, form, *NAMES), path))
    assert found == [(f"{path}({name})", data, None) for name, data in zip(NAMES, objects, strict=True)]


def test_riscv_libc_matches_ar():
    path = installed("/usr/riscv64-linux-gnu/lib/libc.a")
    with open(path, "rb") as file:
        found = list(members(file.read(), "libc.a"))
    assert [member.path for member in found] == [
        f"libc.a({n})" for n in binutil("lp64d", "ar", "t", path).split()
    ]
    assert all(load(member.data, member.path).abi.name == "lp64d" for member in found[::10])


def test_members_of_one_name_are_told_apart(tmp_path, objects):
    found = members(archived(tmp_path, "a.o", "a.o"), "lib.a")
    assert [member[:2] for member in found] == [("lib.a(a.o)", objects[0]), ("lib.a(a.o#2)", objects[0])]


def test_import_stubs_are_passed_over(tmp_path):
    (tmp_path / "a.def").write_text("LIBRARY a.dll\nEXPORTS\nf\n")
    run(*embedded("lld-link"), "-lib", "-machine:x64", "-def:a.def", "-out:a.lib", cwd=tmp_path)
    found = members((tmp_path / "a.lib").read_bytes(), "a.lib")
    assert {load(member.data, member.path).format for member in found} == {"coff"}


@pytest.mark.parametrize("form", ["--format=gnu", "--format=bsd", "--format=coff"])
def test_an_archive_cut_between_members(tmp_path, objects, form):
    data = archived(tmp_path, form, *NAMES)
    end = data.index(objects[0]) + len(objects[0])
    with pytest.raises(CallframeError, match=r"lib\.a: .*truncated.*members that are missing"):
        list(members(data[: end + end % 2], "lib.a"))


def test_a_missing_or_broken_member_leaves_the_rest(tmp_path, objects):
    thin = archived(tmp_path, "--thin", *NAMES)
    (tmp_path / "a.o").unlink()
    missing, present = members(thin, str(tmp_path / "lib.a"))
    assert "a.o, which is missing" in str(missing.error)
    assert present.data == objects[1]
    (tmp_path / "a.o").write_bytes(b"\0" + objects[0][1:])
    broken, _ = members(thin, str(tmp_path / "lib.a"))
    assert "not an ELF, PE, COFF or Mach-O file" in str(broken.error)


def test_a_wheel_yields_only_its_binaries(tmp_path, objects):
    files = {"p/": b"", "p/a.py": b"pass", "p/ext.so": objects[0], "p/lib.a": archived(tmp_path, NAMES[1])}
    found = [member[:2] for member in members(zipped(files), "p.whl")]
    assert found == [("p.whl(p/ext.so)", objects[0]), (f"p.whl(p/lib.a)({NAMES[1]})", objects[1])]


def test_a_thin_archive_in_a_zip_reads_no_file(tmp_path, objects):
    (member,) = members(zipped({"lib.a": archived(tmp_path, "--thin", "a.o")}), str(tmp_path / "p.zip"))
    assert "thin archive" in str(member.error)


def test_a_cut_zip_is_not_taken_for_one_inside_it(objects):
    data = zipped({"inner.zip": zipped({"a.o": objects[0]}), "b.o": objects[1]}, zipfile.ZIP_STORED)
    with pytest.raises(CallframeError, match="truncated"):
        list(members(data[:-200], "p.zip"))


def test_other_compression_is_named(objects):
    (member,) = members(zipped({"a.o": objects[0]}, zipfile.ZIP_BZIP2), "p.zip")
    assert "deflate" in str(member.error)


def test_the_limit_on_nesting(objects):
    data = objects[0]
    for _ in range(containers.MOST_NESTING):
        data = zipped({"inner": data})
    assert [member.data for member in members(data, "p.zip")] == objects[:1]
    (member,) = members(zipped({"inner": data}), "p.zip")
    assert "nested more than 4 deep" in str(member.error)


def test_the_limit_on_expansion():
    bomb = zipped({"inner.zip": zipped({"zeros.so": b"\x7fELF" + bytes(70 << 20)})})
    with pytest.raises(CallframeError, match=r"p\.zip: it expands to over 200 times"):
        list(members(bomb, "p.zip"))


def test_the_limits_on_members(objects, monkeypatch):
    data = zipped(dict(zip(NAMES, objects, strict=True)))
    monkeypatch.setattr(containers, "LARGEST_MEMBER", 100)
    assert ["larger than" in str(member.error) for member in members(data, "p.zip")] == [True, True]
    monkeypatch.setattr(containers, "MOST_MEMBERS", 1)
    with pytest.raises(CallframeError, match="members, which is the limit"):
        list(members(data, "p.zip"))
