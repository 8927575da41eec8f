"""Values that meet a condition, chosen to be easy to read."""

import math
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context


def plainest(low: float, high: float) -> float:
    """The number with the fewest digits in `low < x <= high`, and of those the nearest to 0."""
    if low < 0 <= high:
        return 0.0
    if low == sys.float_info.max or high == -math.inf:
        return high
    edge, outwards = (high, ROUND_FLOOR) if high < 0 else (low, ROUND_CEILING)
    if 0 <= low < 1 <= high or (low < -1 and -1 <= high < 0):
        return math.copysign(1, high)
    if low == 0:
        return float(f"1e{math.floor(math.log10(high))}") if high > 1e-300 else high
    for digits in range(1, 18):
        context = Context(prec=digits, rounding=outwards)
        number = context.create_decimal(repr(edge))
        for x in (float(number), float(context.next_plus(number))):
            if low < x <= high and math.isfinite(x):
                return x
    return min(high, sys.float_info.max)
