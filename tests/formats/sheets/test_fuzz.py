"""Seeded mutations of the sample sheets: each must give scans or an error of the product's own types."""

import random

import pytest

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from tests.formats.reading import make_zip_archive, read_sample_file, read_scans_as_json

SAMPLES = [
    *map(
        read_sample_file, ("headerless-index.csv", "headerless-long.csv", "packets.csv", "short-header.txt")
    ),
    *map(read_sample_file, ("pair-numbered-crd.csv", "pair-numbered-rss.csv", "place-in-one-cell.csv")),
    *map(read_sample_file, ("question-marks.csv", "redacted-bssid.csv", "joined-readings.csv")),
    b"Raum;Etage;Datum;Zeit;AP1\n4.0;1;05.01.2027;10.15;-50\n5;1;46392;0,427;-60\n",
]
TOKENS = [
    *(bytes([byte]) for byte in b',;\t\n" .-:[]?09\0\xff'),
    b"",
    b"\xff\xfe",
    b"1e308",
    b"9" * 19,
    b"+01:00",
]
OPTIONS = [
    {},
    {},
    {"unit": 1e300},
    {"room": "hall", "unsigned": True},
    {"no_header": True, "columns": {"1": "x", "2": "y", "3": "floor"}},
    {"no_header": True, "columns": {"1": "position"}},
]


def mutate_sample(rng: random.Random) -> bytes:
    content = bytearray(rng.choice(SAMPLES))
    for _ in range(rng.randrange(4)):
        offset = rng.randrange(len(content) + 1)
        content[offset : offset + rng.choice((0, 1, 5, 40))] = rng.choice([*TOKENS, rng.randbytes(3)])
    return bytes(content)


@pytest.mark.parametrize("seed", range(3))
def test_mutated_sheet_gives_scans_or_input_error(seed: int) -> None:
    rng, parsed_count = random.Random(seed), 0
    for _ in range(300):
        content = mutate_sample(rng)
        if rng.random() < 0.2:
            content = make_zip_archive(a=content, b=mutate_sample(rng))
        try:
            scans = read_scans_as_json(content, **rng.choice(OPTIONS))
        except InvalidInput, MalformedInput, TooLarge:
            continue
        assert scans and all(scan["signals"] and scan["location"] for scan in scans), content
        parsed_count += 1
    assert parsed_count >= 10
