"""Floor identity, and inference of a floor's level from its label."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from radiomap.domain.validation import FiniteNumber, OptionalLabel, normalize_label

MAX_FLOOR_LEVEL = 10_000


class FloorId(NamedTuple):
    """The building and floor labels that identify a floor."""

    building: str | None
    floor: str | None

    @property
    def key(self) -> tuple[str, str]:
        """The case-folded labels, with "" for a missing one."""
        return normalize_label(self.building or ""), normalize_label(self.floor or "")

    def covers(self, other: FloorId) -> bool:
        """Return whether `other` matches this floor, in which a missing label is a wildcard."""
        return all(
            own_label in ("", other_label) for own_label, other_label in zip(self.key, other.key, strict=True)
        )


class FloorLevel(BaseModel):
    """A higher floor has a higher `level`. Null leaves it to be guessed from the floor's label."""

    model_config = ConfigDict(extra="forbid")

    building: OptionalLabel = None
    floor: OptionalLabel = None
    level: Annotated[FiniteNumber, Field(ge=-MAX_FLOOR_LEVEL, le=MAX_FLOOR_LEVEL)] | None


def _make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FLOOR_WORDS = _make_word_set(
    "f fl flr floor l lv lvl level storey story deck st nd rd th og obergeschoss stock etage ebene e er eme "
    "niveau piso planta piano andar verdieping kerros этаж 楼 樓 层 層 階 층"
)
_BASEMENT_WORDS = _make_word_set(
    "b bf basement cellar u ug untergeschoss kg keller kellergeschoss ss sous sol sotano 地下 负 負 지하"
)
_GROUND_WORDS = _make_word_set(
    "g gf ground eg erdgeschoss parterre rdc rez de chaussee pb baja terra terreo bg begane grond"
)
_MEZZANINE_WORDS = _make_word_set("m mf mezz mezzanine")
_SIGN_TRANSLATION = str.maketrans("−–ºª", "--  ")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
# The hyphen in "floor-1" is a separator. After a single letter or a space it is a minus sign.
_TOKEN_PATTERN = re.compile(r"(?:(?<![^\W\d_]{2})(?<!\d)-)?\d{1,4}(?:[.,]\d)?(?!\d)|\d+|[^\W\d_]+")


def _tokenize_label(label: str) -> list[str]:
    """Split `label` into words and numbers, case-folded and without accents. Ordinals become numbers."""
    decomposed = unicodedata.normalize("NFKD", label.translate(_SIGN_TRANSLATION)).casefold()
    unaccented = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", decomposed))
    return [
        str(_ORDINALS.index(token) + 1) if token in _ORDINALS else token
        for token in _TOKEN_PATTERN.findall(unaccented)
    ]


def infer_floor_level(label: str | None, other_labels: Iterable[str] = ()) -> float | None:
    """Return the level of a `label` such as B1, G or 2F, with ground at 0, or None if it is ambiguous.

    `other_labels` are those of the building's other floors, which determine the meaning of "UG".
    """
    tokens = _tokenize_label(label or "")
    numbers = [float(token.replace(",", ".")) for token in tokens if token[-1].isdecimal()]
    words = {token for token in tokens if not token[-1].isdecimal()} - _FLOOR_WORDS
    if len(numbers) > 1 or any(abs(number) > MAX_FLOOR_LEVEL for number in numbers):
        return None
    if not numbers:
        return _infer_level_from_words(words, other_labels)
    if not words:
        return numbers[0]
    if words <= _BASEMENT_WORDS:
        return -abs(numbers[0])
    return numbers[0] + 0.5 if words <= _MEZZANINE_WORDS else None


def _infer_level_from_words(words: set[str], other_labels: Iterable[str]) -> float | None:
    if words in ({"lg"}, {"lower", "ground"}):
        return -0.5
    # UG is the upper ground floor in English, and the basement in German.
    is_english = any(
        {"g", "gf", "lg", "ground"}.intersection(_tokenize_label(other)) for other in other_labels
    )
    if words == {"upper", "ground"} or (words == {"ug"} and is_english):
        return 0.5
    levels = ((_GROUND_WORDS, 0.0), (_BASEMENT_WORDS, -1.0), (_MEZZANINE_WORDS, 0.5))
    return next((level for vocabulary, level in levels if words and words <= vocabulary), None)
