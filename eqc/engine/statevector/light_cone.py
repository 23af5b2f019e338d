"""The rule by which both executors prune. It is plain Python, which the native one compiles."""

from collections.abc import MutableSequence


def mark_light_cone(masks: MutableSequence[int], count: int, cone: int) -> int:
    """Clear the mask of each gate's wires that cannot reach those in `cone`, and give the wires that can.

    >>> masks = [0b011, 0b110, 0b001]
    >>> mark_light_cone(masks, 3, 0b001), masks
    (3, [3, 0, 1])
    """
    for index in range(count - 1, -1, -1):
        if masks[index] & cone:
            cone |= masks[index]
        else:
            masks[index] = 0
    return cone
