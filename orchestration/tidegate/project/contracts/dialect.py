"""The contract settings that say how a feed's files are spelled."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from tidegate.errors import TidegateError, suggest

# The words that a contract's server may give as its `format`.
FORMATS = ("csv", "tsv", "parquet", "json", "jsonl", "ndjson", "excel", "xlsx")

DecimalSeparator = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


class Dialect(BaseModel):
    """Each field is a custom property of the schema object, named in camel case. None leaves it to the file."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True, extra="forbid")

    null_values: tuple[str, ...] = ("",)
    trim: bool = False
    delimiter: str | None = None
    encoding: str | None = None
    decimal_separator: DecimalSeparator | None = None
    date_order: DateOrder | None = None
    total_row: Literal["skip", "keep"] | None = None
    sheet: str | None = None
    header: bool = True
    footnotes: Literal["skip"] | None = None

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str | None) -> str | None:
        # Outside double quotes, YAML leaves \t as two characters.
        if delimiter in ("\\t", "tab"):
            return "\t"
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise ValueError("must be one character other than a quote or a line end, such as ; or |")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except (LookupError, ValueError):
            raise ValueError("must name a text encoding, such as utf-8, windows-1252 or shift_jis") from None
        return encoding


def with_settings(base: Dialect, settings: Iterable[str]) -> Dialect:
    """Apply each NAME=VALUE of a command's `--read`."""
    known, values = base.model_dump(by_alias=True), base.model_dump(by_alias=True, exclude_defaults=True)
    for setting in settings:
        name, _, value = setting.partition("=")
        if name not in known:
            raise TidegateError(f"--read {setting} is no file setting. {suggest(name, known)}")
        values[name] = (*values.get(name, known[name]), value) if name == "nullValues" else value
    try:
        return Dialect.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].replace("Value error, ", "It ")
        raise TidegateError(f"--read {first['loc'][0]}={first['input']} is not valid. {reason}.") from None
