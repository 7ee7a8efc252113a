"""From the address that a call goes to, to who is there and what they promise."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property

from callframe.abi import Abi, abi_of, find_abi
from callframe.abi.c_library import library_signature
from callframe.abi.decoration import decorated_pops
from callframe.abi.helpers import Helper
from callframe.abi.no_return import constant_result, never_returns
from callframe.abi.signature import Signature
from callframe.abi.variants import marked_variant
from callframe.analysis.code.call_graph import CallGraph
from callframe.analysis.code.link_saves import LinkSaves
from callframe.analysis.code.view import Code
from callframe.analysis.domain.conventions import RegisterRoles
from callframe.analysis.domain.facts import Callee, Need, Summary
from callframe.analysis.domain.values import CLOBBERED, RETURN_ADDRESS, Value
from callframe.analysis.flow.options import Arguments, Relations
from callframe.arch.effects import NONE, PAGE, PC, Flow, Op, fixed_operand
from callframe.load.program import TLS_DESCRIPTOR
from callframe.settings import Settings

_POP_RULES = ("cdecl", "stdcall", "fastcall", "thiscall")
_OWN_CONTRACTS = ("interrupt", "private")
_LONGEST_STUB = 6


class Callees:
    def __init__(
        self,
        code: Code,
        graph: CallGraph,
        settings: Settings,
        summary_of: Callable[[int], Summary],
        may_return: Callable[[int, Arguments], bool],
        given: Callable[[int, Arguments], tuple[Summary, tuple[int, ...]]],
        need_given: Callable[[int, Relations], Need | None],
    ) -> None:
        self.need_given = need_given
        self.given = given
        """What a helper does with these addresses in its registers, and whom it then calls."""
        self.may_return = may_return
        """Whether a body has a way back when it is given these constants."""
        self.code = code
        self.graph = graph
        self.link_saves = LinkSaves(code)
        self.settings = settings
        self._summary_of = summary_of
        self._conventions: dict[Hashable, RegisterRoles] = {}
        self._settled: dict[int, Callee] = {}
        self._seen: dict[int, Callee] = {}
        self._forwards: dict[int, int] = {}
        self._identities: dict[int, tuple[RegisterRoles, Signature | None, Helper | None]] = {}
        self.default = self.convention(code.program.abi)

    def convention(self, abi: Abi) -> RegisterRoles:
        key = (abi.name, abi.system, abi.attributes, abi.preserved, abi.maybe_preserved)
        if key not in self._conventions:
            self._conventions[key] = RegisterRoles(abi, self.code.cpu)
        return self._conventions[key]

    def names(self, address: int) -> Sequence[str]:
        if address in self.code.externals:
            return (self.code.externals[address],)
        return [symbol.name for symbol in self.code.symbols.get(address, ())]

    def declared(self, address: int) -> str | None:
        """The convention that the user has given a function."""
        conventions = self.settings.conventions
        for name in self.names(address) if conventions else ():
            if name in conventions:
                return conventions[name]
            for pattern, convention in conventions.items():
                if fnmatchcase(name, pattern):
                    return convention
        return None

    def identity(self, address: int) -> tuple[RegisterRoles, Signature | None, Helper | None]:
        if address not in self._identities:
            names, abi = self.names(address), self.code.program.abi
            signature = next(filter(None, map(self.settings.signatures.get, names)), None)
            if signature is None or signature.presumed:
                signature = self._from_c_library(address) or signature
            helper = next(filter(None, (abi.helper(name) for name in names)), None)
            declared = self.declared(address)
            own = abi
            if declared is not None and declared not in (*_POP_RULES, *_OWN_CONTRACTS):
                own = abi if declared == abi.name else find_abi(declared)
            elif signature and (signature.attributes or signature.abi != abi.name):
                own = abi_of(signature)
            elif self._is_marked_variant(address, names):
                own = marked_variant(abi) or abi
            if helper is not None and helper.kind == "pc-thunk":
                own = replace(
                    abi, preserved=tuple(each for each in abi.preserved if each[0] != helper.register)
                )
            convention = self.convention(own) if own.cpu == abi.cpu else self.default
            self._identities[address] = (convention, signature, helper)
        return self._identities[address]

    def _is_marked_variant(self, address: int, names: Sequence[str]) -> bool:
        marked = any(each.variant_convention for each in self.code.symbols.get(address, ()))
        return marked or (
            address in self.code.externals and not self.code.program.variant_symbols.isdisjoint(names)
        )

    def _from_c_library(self, address: int) -> Signature | None:
        """Only for what the program leaves undefined: a body of its own may mean anything by the name."""
        external = self.code.program.externals.get(address)
        if external is None or external.definition is not None or self.declared(address):
            return None
        return library_signature(external.name, self.code.program.abi)

    def stated_pops(self, address: int) -> int | None:
        """The bytes of arguments that a function must remove, where its name or prototype says."""
        convention, signature, _ = self.identity(address)
        declared = self.declared(address)
        if convention.unknown_callee.pops is not None:
            return 0
        if signature and not signature.presumed and not signature.disputed_by and declared is None:
            return signature.callee_pops
        if declared == "cdecl" and convention.abi.system == "windows":
            return 0
        if convention.abi.system != "windows":
            return None
        plain = self.code.program.kind == "object" and declared is None
        stated = [
            decorated_pops(name, undecorated_is_cdecl=plain and self._decorates(address))
            for name in (*self.names(address), *self._import_symbols.get(address, ()))
        ]
        return max((each for each in stated if each is not None), default=None)

    @cached_property
    def _import_symbols(self) -> dict[int, list[str]]:
        """An import has no decoration in its table, but the symbol of its slot may."""
        slots, symbols = self.code.program.bound_slots, self.code.symbols
        names = {target: [each.name for each in symbols.get(slot, ())] for slot, target in slots.items()}
        return {
            target: [each for each in found if each.startswith("__imp_")] for target, found in names.items()
        }

    def _decorates(self, address: int) -> bool:
        """Only a name that others link against has to say how its function returns."""
        return address in self.code.externals or self.code.is_exported(address)

    def never_returns(self, address: int) -> bool:
        signature = self.identity(address)[1]
        names = self.names(address)
        if (signature and signature.no_return) or any(name in self.settings.no_return for name in names):
            return True
        prefix = len(self.code.program.abi.symbol_prefix)
        if any(name[prefix:] in self.settings.no_return for name in names):
            return True
        return address in self.code.externals and any(map(never_returns, names))

    def promised(self, address: int) -> Summary:
        """What may be expected of a function without looking at its body."""
        convention, signature, _ = self.identity(address)
        returns, pops = not self.never_returns(address), self.stated_pops(address)
        if returns and signature is None and pops == convention.unknown_callee.pops:
            return convention.unknown_callee
        summary = convention.summary(pops=pops, returns=returns, signature=signature)
        return replace(summary, known_to_return=returns and self._from_c_library(address) is not None)

    @cached_property
    def unknown(self) -> Callee:
        return Callee(None, None, self.default.unknown_callee, self.default.abi)

    @cached_property
    def descriptor(self) -> Callee:
        """The routine behind a TLS descriptor."""
        abi = self.default.abi
        links = [abi.link_register] if abi.link_register and self.code.cpu.alternate_link == NONE else []
        summary = self._helper_summary(Helper("plain", (*abi.integer_results[:1], *links)))
        return Callee(TLS_DESCRIPTOR, None, summary, abi, None, True)

    def helper_named(self, name: str) -> Helper | None:
        return self.default.abi.helper(name)

    def at(self, target: int) -> Callee:
        """Raises `Pending` if a body has to be analysed first."""
        code = self.code
        target = self._forwards.get(target) or self.forwarded(code.destination(target))
        if target in self._settled:
            return self._settled[target]
        if (known := self._seen.get(target)) and known.summary is self._summary_of(target):
            return known
        convention, signature, helper = self.identity(target)
        name, abi = code.function_name(target), convention.abi
        is_external = target in code.externals
        if not is_external and (not code.is_code(target) or code.is_stub(target)):
            return self.descriptor if self._leads_to_a_descriptor(target) else self.unknown
        if helper is not None and (is_external or helper.kind not in ("save", "restore", "unknown")):
            return Callee(
                name, None if is_external else target, self._helper_summary(helper), abi, None, True
            )
        if name == TLS_DESCRIPTOR:
            return self.descriptor
        external = code.program.externals.get(target)
        entry = target if external is None and not is_external else external.definition if external else None
        if entry is None or not code.is_code(entry):
            promised = self.promised(target)
            if (constant := constant_result(name or "", abi)) is not None:
                promised = replace(promised, outputs=(*promised.outputs, (convention.results[0], constant)))
            self._settled[target] = Callee(name, None, promised, abi, signature)
            return self._settled[target]
        if not self._needs_body(target, entry):
            promised = self.promised(target)
            returns = promised.returns and not any(map(never_returns, self.names(entry)))
            self._settled[target] = Callee(name, entry, replace(promised, returns=returns), abi, signature)
            return self._settled[target]
        summary = self._summary_of(entry)
        weak = code.program.kind == "object" and any(
            each.interposable for each in code.symbols.get(entry, ())
        )
        runtime = helper is not None or summary.probe is not None
        if is_external or weak or (self.settings.profile == "course" and not runtime):
            # A weak body that never returns is often a placeholder for one that does.
            returns = summary.returns or (weak and not self.never_returns(entry))
            summary = self._by_convention(summary, convention, returns)
        callee = self._seen[entry] = Callee(
            name, entry, summary, abi, signature, runtime or summary.irregular
        )
        return callee

    def _leads_to_a_descriptor(self, stub: int) -> bool:
        """A linker's trampoline finds a TLS descriptor at a distance from the call, which is its argument."""
        first, convention = self.code.at(stub) if self.code.is_stub(stub) else None, self.default
        return first is not None and any(
            (each.op, each.left) == (Op.ADD, convention.link) and (each.right,) == convention.arguments[:1]
            for each in first.effects
        )

    def _needs_body(self, target: int, entry: int) -> bool:
        """In a shared library, an interposable name promises no more than an import of that name."""
        code = self.code
        if self.graph.is_cut(entry):
            return False
        if code.program.kind != "shared" or code.program.format != "elf":
            return True
        if code.is_exported(entry) and any(map(never_returns, self.names(entry))):
            return False
        if target == entry or self.default.unknown_callee.pops is None or code.ends_functions(entry):
            return True
        return all(instruction.flow is not Flow.RETURN for _, instruction in code.sweep(*code.extent(entry)))

    def _by_convention(self, seen: Summary, convention: RegisterRoles, returns: bool) -> Summary:
        pops = seen.pops if convention.unknown_callee.pops is None and (seen.pops or 0) >= 0 else 0
        promised = convention.summary(pops=pops, returns=returns)
        promised = replace(promised, known_to_return=seen.known_to_return)
        if self.settings.profile != "course" or not seen.seen:
            return promised
        # A second result register that the callee never sets holds no result.
        unset = set(seen.kept).intersection(convention.second_results)
        return replace(
            promised,
            outputs=tuple(each for each in promised.outputs if each[0] not in unset),
            reads=seen.reads,
        )

    def _helper_summary(self, helper: Helper) -> Summary:
        convention, cpu = self.default, self.code.cpu
        meant = {*convention.results, *convention.preserved, *convention.lanes(helper.results)}
        outputs: dict[int, Value] = {
            lane: None if lane in meant else CLOBBERED for lane in convention.lanes(helper.changes)
        }
        if helper.kind == "pc-thunk" and helper.register:
            outputs[cpu.number(helper.register)] = RETURN_ADDRESS
        kept = tuple(number for number in range(len(cpu.names)) if number not in outputs)
        probe = helper.kind if helper.kind in ("touches", "allocates", "allocates-aligned") else None
        need = convention.need if helper.needs_alignment else None
        return Summary(
            kept,
            tuple(outputs.items()),
            pops=helper.pops,
            need=need,
            calls_out=False,
            probe=probe,
            probe_unit=helper.unit,
        )

    def forwarded(self, target: int) -> int:
        """Where a PLT entry or an import thunk leads; any other address as it is."""
        if target not in self._forwards:
            self._forwards[target] = self.code.destination(self._follow_stub(target) or target)
        return self._forwards[target]

    def _follow_stub(self, address: int) -> int | None:
        code, cpu = self.code, self.code.cpu
        is_stub = code.is_stub(address)
        is_export = any(symbol.exported for symbol in code.symbols.get(address, ()))
        if not is_stub and (code.program.format != "pe" or is_export):
            return None
        known: dict[int, int | None] = {cpu.got_register: code.program.got, NONE: 0}
        for _ in range(_LONGEST_STUB if is_stub else 1):
            instruction = code.at(address)
            if instruction is None:
                return None
            known[PC], known[PAGE] = address, fixed_operand(PAGE, address)
            for effect in instruction.effects:
                left = known.get(effect.left) if effect.right == NONE else None
                value = None if left is None else (left + effect.constant) % (1 << 8 * cpu.word)
                if effect.op in (Op.LOAD, Op.LOAD_SIGNED) and value is not None:
                    value = code.read(value, effect.size)
                elif effect.op is Op.AND and left is not None:
                    value = left & effect.constant
                elif effect.op is not Op.ADD:
                    return None
                known[effect.target] = value
            if instruction.flow is not Flow.NEXT:
                leaves = instruction.via != NONE and (is_stub or instruction.flow is Flow.JUMP)
                return known.get(instruction.via) if leaves else None
            address += instruction.size
        return None
