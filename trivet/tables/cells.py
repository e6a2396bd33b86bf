"""What the text in a cell means."""

MISSING = frozenset(["", "NA"])


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return float("nan")
