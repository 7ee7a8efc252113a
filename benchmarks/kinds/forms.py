"""Builds a set of functions as source, an object and a shared library, and checks each form."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import callframe
from benchmarks.kinds.cases import Version, assembly, function
from benchmarks.kinds.targets import Target

Reports = dict[str, list[callframe.FunctionReport]]
TYPES = "typedef __INTPTR_TYPE__ word;\nstruct big { word field[5]; };\n"


def write_source(t: Target, versions: Sequence[Version], stem: Path) -> list[Path]:
    """Writes the assembly. Returns the header, if a case needs one."""
    functions = [(each.name, each.text) for each in versions]
    stem.with_suffix(".s").write_text(assembly(t, functions, marked=versions[0].case.marked))
    text = "".join(each.case.declares.replace("$", each.name) for each in versions)
    declarations = dict.fromkeys(each.strip() for each in text.split(";") if each)
    if not declarations:
        return []
    stem.with_suffix(".h").write_text(TYPES + "".join(f"{each};\n" for each in declarations))
    return [stem.with_suffix(".h")]


def _gcc(t: Target, *arguments: str | Path) -> None:
    done = subprocess.run([*t.gcc.split(), *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)


def build(t: Target, versions: Sequence[Version], stem: Path) -> Iterator[tuple[str, Path]]:
    source, built = stem.with_suffix(".s"), stem.with_suffix(".o")
    yield "source", source
    _gcc(t, "-c", source, "-o", built)
    yield "object", built
    library, needs = stem.with_suffix(".dll" if t.windows else ".so"), []
    if t.windows:
        # A DLL cannot have undefined symbols, so another one exports them.
        imports = sorted({name for each in versions for name in re.findall(r"\^(\w+)", each.text)} | {"hook"})
        exporter = stem.with_name("imports.s")
        exporter.write_text(assembly(t, [(each, function(t, "ret")) for each in imports]))
        needs = [exporter.with_suffix(".dll")]
        _gcc(t, "-shared", "-nostdlib", exporter, "-o", *needs)
    _gcc(t, "-shared", "-nostdlib", built, *needs, "-o", library)
    # A linker that does not know the mark for landing pads drops it, and the fault with it.
    if not versions[0].case.marked or b".note.gnu.property" in library.read_bytes():
        yield "library", library


def check(t: Target, path: Path, headers: list[Path]) -> Reports:
    """The reports for each version: its own, and those of its helpers."""
    reports: Reports = {}
    for each in callframe.check(path, abi=t.name, headers=headers).functions:
        if name := re.search(r"(mutant|twin|alike)\d+", each.name):
            reports.setdefault(name[0], []).append(each)
    return reports


def check_singly(t: Target, versions: Sequence[Version], stem: Path) -> tuple[Reports, dict[str, str]]:
    """For source that GCC takes and callframe refuses: the reports, and the reason for each refusal."""
    reports: Reports = {}
    refusals = {}
    for each in versions:
        headers = write_source(t, [each], stem)
        try:
            reports |= check(t, stem.with_suffix(".s"), headers)
        except callframe.CallframeError as error:
            refusals[each.name] = f"refused: {error.message}"
    return reports, refusals
