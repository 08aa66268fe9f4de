import random

import pytest


@pytest.fixture
def mutations():
    """Seeded corruptions of a file: bytes changed, deleted, repeated or truncated."""

    def mutate(original, count):
        rng = random.Random(0)
        for _ in range(count):
            data = bytearray(original)
            for _ in range(rng.randint(1, 3)):
                start = rng.randrange(len(data) + 1)
                special = bytes([rng.choice(b' \n\0[]",;-\xff\x7f\x04')])
                end = start + rng.choice([0, 1, 1, 1, 4, len(data)])
                data[start:end] = rng.choice([b"", special, special * 4, rng.randbytes(1), data[start : start + 9] * 2])
            yield bytes(data)

    return mutate
