"""Several inputs, resolved against each other."""

import subprocess

import pytest

from callframe import depth
from tests.depth.listings import function
from tests.judges import gcc, need


@pytest.fixture
def depth_of(tmp_path):
    def measure(*sources, archive=False):
        paths = []
        for number, source in enumerate(sources):
            paths.append(tmp_path / f"{number}.o")
            command = [*gcc("ilp32"), "-x", "assembler", "-c", "-", "-o", paths[-1]]
            subprocess.run(command, input=source, text=True, check=True)
        if archive:
            subprocess.run([need("ar"), "rc", tmp_path / "lib.a", *paths[1:]], check=True)
            paths[1:] = [tmp_path / "lib.a"]
        return depth(paths, "main")

    return measure


MAIN = function("main", 16, "call hook")


@pytest.mark.parametrize("archive", [False, True])
def test_calls_cross_objects_and_static_functions_do_not(depth_of, archive):
    own = function("hook", 32, "call helper") + function("helper", 48, binding="local")
    (entry,) = depth_of(MAIN, own, function("helper", 800), archive=archive).entries
    assert (entry.bytes, entry.bound) == (96, "at-most")


def test_a_strong_definition_replaces_a_weak_one(depth_of):
    weak = MAIN + function("hook", 320, binding="weak")
    alone = depth_of(weak)
    assert alone.entries[0].bytes == 336
    assert "weak function hook" in alone.assumptions[0]
    assert depth_of(weak, function("hook", 64)).entries[0].bytes == 80


@pytest.mark.parametrize("size", [64, 640])
def test_a_member_of_an_archive_may_or_may_not_replace_it(depth_of, size):
    report = depth_of(MAIN + function("hook", 320, binding="weak"), function("hook", size), archive=True)
    assert report.entries[0].bytes == 16 + max(320, size)


def test_candidates_come_from_every_input(depth_of):
    report = depth_of(
        function("main", 16, "la a1, hook", "jalr a0"), function("hook", 32) + function("other", 0)
    )
    assert report.address_taken == ("hook",)


@pytest.mark.parametrize(("binding", "bound"), [("lazy", "at-least"), ("now", "at-most")])
def test_lazy_binding_runs_the_dynamic_linker_on_the_stack(binding, bound, tmp_path):
    (tmp_path / "a.c").write_text("int g(int); int f(int x) { return g(x) + 1; }")
    (tmp_path / "b.c").write_text("int g(int x) { volatile char b[900]; b[x] = 1; return b[0]; }")
    for name in "ab":
        flags = ["-O1", "-shared", "-fPIC", "-nostdlib", "-fno-stack-protector", f"-Wl,-z,{binding}"]
        subprocess.run([*gcc("sysv64"), *flags, f"{name}.c", "-o", f"{name}.so"], cwd=tmp_path, check=True)
    (entry,) = depth([tmp_path / "a.so", tmp_path / "b.so"], "f").entries
    assert (entry.bound, entry.path) == (bound, ("f", "g"))
    assert [each.subject for each in entry.unknowns] == ["_dl_runtime_resolve"] * (binding == "lazy")


def test_an_ifunc_in_another_object_costs_what_its_resolver_can_pick(tmp_path):
    (tmp_path / "a.c").write_text("int g(int); int f(int x) { return g(x) + 1; }")
    (tmp_path / "b.c").write_text(
        "extern int fast; static int quick(int x) { return x; }"
        "static int slow(int x) { volatile char b[900]; b[x] = 1; return b[0]; }"
        'static void *pick(void) { return fast ? quick : slow; } int g(int) __attribute__((ifunc("pick")));'
    )
    subprocess.run(
        [*gcc("sysv64"), "-O1", "-fno-stack-protector", "-c", "a.c", "b.c"], cwd=tmp_path, check=True
    )
    (entry,) = depth([tmp_path / "a.o", tmp_path / "b.o"], "f").entries
    assert (entry.bound, entry.path) == ("at-most", ("f", "slow"))


def test_several_processes_give_the_same_report(tmp_path):
    for number in range(20):
        source = function(f"f{number}", 16, f"call f{number + 1}")
        command = [*gcc("ilp32"), "-x", "assembler", "-c", "-", "-o", tmp_path / f"{number}.o"]
        subprocess.run(command, input=source, text=True, check=True)
    report = depth(tmp_path, jobs=2)
    assert [(each.name, each.bytes) for each in report.entries] == [("f0", 320)]
    assert report == depth(tmp_path)
