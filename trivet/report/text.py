"""Numbers as every report prints them."""

from math import floor, isfinite, isnan, log10

MISSING = "n/a"


def estimate(value: float, sd: float) -> str:
    """`value` to about a hundredth of the posterior SD, so that a visible difference can matter."""
    if not isfinite(value):
        return MISSING if isnan(value) else str(value)
    if not 0 < sd < float("inf"):
        return f"{value:.4g}"
    decimals = 2 - floor(log10(sd))
    if -4 <= decimals <= 7 and abs(value) < 1e12:
        return f"{value:z.{max(decimals, 0)}f}"
    digits = floor(log10(max(abs(value), sd))) + decimals
    return f"{value:z.{digits if 1 <= digits <= 15 else 2}e}"  # a runaway chain's value needs few


def rounded(value: float) -> str:
    """An amount to three significant figures, such as 0.0123, 45.6 or 7,890,000."""
    if not isfinite(value):
        return MISSING if isnan(value) else str(value)
    return f"{float(f'{value:.3g}'):,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
