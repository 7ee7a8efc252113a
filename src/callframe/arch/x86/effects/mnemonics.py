"""The lower-case names of iced's mnemonics."""

from typing import Final

from iced_x86 import Mnemonic

NAMES: Final = {number: name.lower() for name, number in vars(Mnemonic).items() if name.isupper()}
