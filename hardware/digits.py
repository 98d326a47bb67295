"""Constants in the form that makes a product with them cheapest."""


def signed_digits(value: int) -> list[tuple[int, int]]:
    """`value` as the fewest (position, +1 or -1) pairs: its non-adjacent form, or binary if no longer."""
    digits, rest, at = [], value, 0
    while rest:
        if rest & 1:
            digits.append((at, 2 - (rest & 3)))
            rest -= digits[-1][1]
        rest, at = rest >> 1, at + 1
    if value > 0 and value.bit_count() <= len(digits):
        return [(at, 1) for at in range(value.bit_length()) if value >> at & 1]
    return digits
