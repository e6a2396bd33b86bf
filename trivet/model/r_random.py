"""R's sample() after set.seed(), with which mgcv chooses its knots."""

import numpy as np


def sample(population: int, size: int, seed: int) -> list[int]:
    """`size` different numbers below `population`."""
    words = []
    for _ in range(675):  # R scrambles the seed 50 times, and the next word is the twister's position
        seed = (69069 * seed + 1) % 2**32
        words.append(seed)
    twister = np.random.MT19937()
    twister.state = {
        "bit_generator": "MT19937",
        "state": {"key": np.array(words[51:], np.uint32), "pos": 624},
    }

    def below(limit: int) -> int:
        bits = (limit - 1).bit_length()
        while True:
            value = 0
            for _ in range(bits // 16 + 1):
                value = value << 16 | int(twister.random_raw()) >> 16
            if (value := value % 2**bits) < limit:
                return value

    left, chosen = list(range(population)), []
    for _ in range(size):
        at = below(len(left))
        chosen.append(left[at])
        left[at] = left[-1]
        left.pop()
    return chosen
