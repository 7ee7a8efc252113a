"""ELF, PE, COFF, Mach-O and archives to one `Program`."""

from callframe.abi import Abi
from callframe.errors import CallframeError
from callframe.load.formats import CONTAINERS, identify, refusal
from callframe.load.go import without_go
from callframe.load.nasm_labels import with_plain_labels
from callframe.load.program import Program

__all__ = ["CONTAINERS", "identify", "load"]


def load(data: bytes, path: str, abi: Abi | None = None) -> Program:
    """The object or binary in `data`. `abi` replaces the convention that the file implies."""
    try:
        return with_plain_labels(without_go(_load(data, path, abi)))
    except CallframeError as error:
        raise CallframeError(error.message, path) from None


def _load(data: bytes, path: str, abi: Abi | None) -> Program:
    kind = identify(data)
    if kind == "elf":
        from callframe.load.elf.file import ElfFile

        elf = ElfFile(data)
        if elf.relocatable:
            from callframe.load.elf.object import load_object

            return load_object(elf, path, abi)
        from callframe.load.elf.linked import load_linked

        return load_linked(elf, path, abi)
    if kind == "coff":
        from callframe.load.coff.object import load_coff_object

        return load_coff_object(data, path, abi)
    if kind == "pe":
        from callframe.load.coff.image import load_image

        return load_image(data, path, abi)
    if kind == "macho":
        from callframe.load.macho.file import MH_OBJECT, MachoFile
        from callframe.load.macho.image import load_macho_image
        from callframe.load.macho.object import load_macho_object

        macho = MachoFile(data)
        return (load_macho_object if macho.type == MH_OBJECT else load_macho_image)(macho, path, abi)
    raise CallframeError(refusal(kind))
