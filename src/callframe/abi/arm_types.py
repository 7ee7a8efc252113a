"""The vector types of Arm's C language extensions, as definitions that libclang can read."""

_INTEGERS = {
    f"{sign}int{8 * size}": (f"{'unsigned' if sign else 'signed'} {name}", size)
    for sign in ("", "u")
    for name, size in (("char", 1), ("short", 2), ("int", 4), ("long long", 8))
}
_REALS = {
    "bfloat16": ("__bf16", 2),
    "float16": ("__fp16", 2),
    "float32": ("float", 4),
    "float64": ("double", 8),
}
_POLYNOMIALS = {f"poly{bits}": _INTEGERS[f"uint{bits}"] for bits in (8, 16, 64)}
_TUPLES = (2, 3, 4)

VECTOR_HEADERS = ("arm_neon.h", "arm_mve.h", "arm_sve.h", "arm_sme.h", "arm_fp16.h", "arm_bf16.h")


def _neon() -> dict[str, str]:
    types = {f"{name}_t": element for name, (element, _) in (_REALS | _POLYNOMIALS).items()}
    for name, (element, size) in (_INTEGERS | _REALS | _POLYNOMIALS).items():
        for width in (8, 16):
            stem, vector = f"{name}x{width // size}", f"{element} __attribute__((vector_size({width})))"
            types[f"{stem}_t"] = vector
            types |= {f"{stem}x{count}_t": f"struct {{ {vector} val[{count}]; }}" for count in _TUPLES}
    return types


def _sve() -> dict[str, str]:
    types = {"svbool_t": "__SVBool_t", "svcount_t": "__SVCount_t"}
    types |= {f"svboolx{count}_t": f"__clang_svboolx{count}_t" for count in (2, 4)}
    for name in _INTEGERS | _REALS:
        types[f"sv{name}_t"] = f"__SV{name.capitalize()}_t"
        types |= {f"sv{name}x{count}_t": f"__clang_sv{name}x{count}_t" for count in _TUPLES}
    return types


_NEON = _neon()
AARCH32_TYPES = _NEON | {"mve_pred16_t": "unsigned short"}
AARCH64_TYPES = _NEON | _sve() | {"poly128_t": "unsigned __int128"}
