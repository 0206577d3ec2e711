"""A landing path such as `landing/sales/{partition:%m-%d-%Y}*.csv`: what it matches, and each name's partition."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property, lru_cache

from tidegate.project.partitions import Grain

_PLACEHOLDER = r"\{partition(?::([^}]+))?\}"
_DEFAULT_SPELLINGS = {Grain.HOUR: "%Y-%m-%dT%H", Grain.DAY: "%Y-%m-%d", Grain.MONTH: "%Y-%m", Grain.QUARTER: "%Y-Q%q"}
_CODES = {"Y": r"\d{4}", "q": "[1-4]", "j": r"\d{3}", "b": "[A-Za-z]{3}", "B": "[A-Za-z]+"}
_CODES |= dict.fromkeys("ymdHMS", r"\d\d")
# Only seconds since 1970, as in dlt's load ids, have a fraction. 1.10 comes after 1.9.
_NUMBER = re.compile(r"(\d{9,}\.\d+|\d+)")
_EXTENSION = re.compile(r"(?=\.[a-z]\w*$|\.[a-z]\w*\.gz$)")


@lru_cache(maxsize=100_000)
def name_order(name: str) -> tuple[object, ...]:
    """Sort as people do: `part2` before `Part10`, and `sales.csv` before `sales (1).csv`."""
    pieces = (_NUMBER.split(piece) for piece in _EXTENSION.split(name.casefold(), maxsplit=1))
    return [[Decimal(part) if index % 2 else part for index, part in enumerate(piece)] for piece in pieces], name


_NEEDED = {
    Grain.HOUR: ("Yy", "mbBj", "dj", "H"),
    Grain.DAY: ("Yy", "mbBj", "dj"),
    Grain.MONTH: ("Yy", "mbBj"),
    Grain.QUARTER: ("Yy", "mbBjq"),
}


@dataclass(frozen=True)
class PathPattern:
    path: str
    grain: Grain = Grain.DAY

    @property
    def has_partition(self) -> bool:
        return bool(self._spellings)

    @cached_property
    def _spellings(self) -> list[str]:
        return [match[1] or _DEFAULT_SPELLINGS[self.grain] for match in re.finditer(_PLACEHOLDER, self.path)]

    @property
    def folder(self) -> str:
        """The deepest folder that holds every match."""
        fixed = re.split(r"[*?{]", self.path)[0]
        return fixed[: fixed.rfind("/") + 1]

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        def translate(match: re.Match[str]) -> str:
            if match[0].startswith("{partition"):
                spelling: str = re.escape(match[1] or _DEFAULT_SPELLINGS[self.grain])
                return "(" + re.sub(r"%(.)", lambda code: _CODES[str(code[1])], spelling) + ")"
            return {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}.get(match[0], re.escape(match[0]))

        below = self.path.removeprefix(self.folder)
        return re.compile(re.sub(_PLACEHOLDER + r"|\*\*/|.", translate, below), re.IGNORECASE | re.DOTALL)

    @property
    def depth(self) -> int | None:
        """How many folders below `folder` a match lies, or None if any number."""
        return None if "**/" in self.path else self.path.removeprefix(self.folder).count("/")

    def matches(self, name: str) -> bool:
        """Whether it matches a path below `folder`."""
        return self._expression.fullmatch(name) is not None

    # A run asks twice, of every file that has ever landed.
    @lru_cache(maxsize=100_000)  # noqa: B019
    def partition(self, name: str) -> str:
        """Return the key in a matching name. Raises ValueError if it is no real date."""
        match = self._expression.fullmatch(name)
        assert match
        # A part of the date may stand twice, as in `2026/2026-03-01.csv`.
        parts: dict[str, str] = {}
        for spelling, written in zip(self._spellings, match.groups(), strict=True):
            shape = re.sub(r"%(.)", lambda code: f"({_CODES[code[1]]})", re.escape(spelling))
            values = re.fullmatch(shape, written, re.IGNORECASE)
            assert values
            for code, value in zip(re.findall(r"%(.)", spelling), values.groups(), strict=True):
                if parts.setdefault(code, value) != value:
                    raise ValueError("its parts disagree")
        if "q" in parts:
            parts.setdefault("m", str(int(parts.pop("q")) * 3))
        moment = datetime.strptime(" ".join(parts.values()), " ".join("%" + code for code in parts))
        if not 1000 < moment.year < 9000:
            raise ValueError("its year is out of range")
        return self.grain.key(moment)

    def spell(self, partition: str) -> str:
        """Return the path with a partition written into it."""
        start = self.grain.start(partition) if partition else datetime.min

        def written(match: re.Match[str]) -> str:
            spelling = match[1] or _DEFAULT_SPELLINGS[self.grain]
            return start.strftime(spelling.replace("%q", str((start.month + 2) // 3)))

        return re.sub(_PLACEHOLDER, written, self.path)

    def mistakes(self) -> Iterator[tuple[str, str]]:
        if unknown := re.search(r"\{[^}]*\}?", re.sub(_PLACEHOLDER, "", self.path)):
            yield f"{unknown[0]} is no placeholder.", "Use {partition}, {partition:%m-%d-%Y} or {object}."
        codes = set(re.findall(r"%(.?)", "".join(self._spellings)))
        if stray := sorted(codes - set(_CODES)):
            known = ", ".join("%" + code for code in sorted(_CODES))
            yield f"%{stray[0]} is not a date code that a path can use.", f"Use {known}."
        elif self.has_partition and not all(codes & set(choices) for choices in _NEEDED[self.grain]):
            remedy = f"Spell out all its parts, as in {{partition:{_DEFAULT_SPELLINGS[self.grain]}}}, or set `grain`."
            yield f"The path does not say which {self.grain} a file belongs to.", remedy
