"""Sizes, offsets and addresses as multiples of an alignment."""


def round_up(number: int, alignment: int) -> int:
    return number + -number % alignment


def round_down(number: int, alignment: int) -> int:
    return number - number % alignment
