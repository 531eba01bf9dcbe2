"""The ``dataset`` group: where the rows come from, how they are read, and how they are split."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from qsift.config.base import Fraction, Section

#: The amplitudes of 12 qubits, the widest autoencoder.
MAX_PIXELS = 4096


def _as_text(value: Any) -> Any:
    """Undo YAML's typing of a word such as ``true``."""
    return str(value).lower() if isinstance(value, bool) else value


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


Word = Annotated[str, BeforeValidator(_as_text)]
#: One word or a list of them.
Words = Annotated[tuple[Word, ...], BeforeValidator(_as_list)]
#: A hash of the settings names a command's ledger of paid jobs. A setting that came later must not rename it.
_HASHED_WHEN_SET = Field(exclude_if=lambda value: not value)
Start = Annotated[float | str | None, Field(union_mode="left_to_right")]
Side = Annotated[int, Field(ge=1, le=MAX_PIXELS)]


class ReadOptions(Section):
    """How to read a table. Text is UTF-8 unless told, and the rest is worked out from the file."""

    delimiter: str | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] | None = None
    skip_bad_lines: Annotated[bool, _HASHED_WHEN_SET] = False
    day_first: bool | None = None
    sheet: Word | None = None
    missing: Words = ()
    text: Words = ()

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        named = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}
        value = named.get(value or "", value)
        if value is not None and (len(value) != 1 or not value.isascii() or value in '"\r\n'):
            raise ValueError("must be comma, semicolon, tab, space, pipe or one ASCII character")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "".encode(value or "utf-8")
        except LookupError:
            raise ValueError("must be an encoding that Python knows, such as utf-8 or cp1252") from None
        return value and codecs.lookup(value).name


class SplitConfig(Section):
    """How rows are divided into training, validation and test rows."""

    method: Literal["auto", "stratified", "time", "group", "official", "first"]
    validation: Fraction
    test: Fraction
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None
    # Tables have the two columns, images the row count.
    time_column: Word | None = None
    group_column: Word | None = None
    train_rows: Annotated[int, Field(ge=1, le=10**9)] | None = None
    # Only a split by time has these. Each start is a date, or a number where the time column holds numbers.
    validation_from: Start = None
    test_from: Start = None
    gap: Annotated[float, Field(ge=0)] = 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.validation + self.test > 0.95:
            raise ValueError(
                f"validation={self.validation} and test={self.test} leave under 5% to train on; lower them"
            )
        if self.time_column and self.group_column:
            raise ValueError("a split follows time_column or group_column, not both; set one to null")
        for key in ("validation_from", "test_from", "gap"):
            if getattr(self, key) and not self.time_column:
                raise ValueError(f"{key} belongs to a split by time; set dataset.split.time_column")
        for method, key in {"time": "time_column", "group": "group_column", "first": "train_rows"}.items():
            value = getattr(self, key)
            if self.method == method and value is None:
                raise ValueError(f"method={method} needs dataset.split.{key}")
            if self.method not in (method, "auto") and value is not None:
                raise ValueError(f"method={self.method} would ignore {key}={value}; set method={method}")
        return self


class Download(Section):
    """A file that is fetched once."""

    url: Annotated[str, Field(pattern="^https?://")]
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _Source(Section):
    """``path`` is read if it is set, else the bundled ``sample``, else the ``download``."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    path: Path | None
    sample: str | None = None
    download: Download | None = None
    split: SplitConfig

    @model_validator(mode="before")
    @classmethod
    def _name_after_the_file(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("name", "") is None:
            stem = Path(str(data.get("path") or "dataset")).absolute().name.lstrip(".").split(".")[0]
            return data | {"name": stem[:200] or "dataset"}
        return data

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if not (self.path or self.sample or self.download):
            raise ValueError("there is no file to read; set dataset.path=FILE")
        return self


class TableConfig(_Source):
    """A table with one row per case."""

    kind: Literal["table"]
    label: Word | None
    positive: Words
    negative: Annotated[Words, _HASHED_WHEN_SET] = ()
    drop: Words
    keep: Words
    prevalence: Fraction | None
    read: ReadOptions

    @model_validator(mode="after")
    def _one_side_named(self) -> Self:
        if self.positive and self.negative:
            raise ValueError("positive and negative each settle the other; set one to null")
        return self


class ImagesConfig(_Source):
    """Arrays of images, or a folder per class."""

    kind: Literal["images"]
    label: Word | None
    normal: Words
    anomalous: Words
    size: tuple[Side, Side]
    antialias: bool

    @field_validator("size", mode="before")
    @classmethod
    def _square(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else (value, value)

    @field_validator("size")
    @classmethod
    def _fits_the_qubits(cls, value: tuple[int, int]) -> tuple[int, int]:
        if not 2 <= value[0] * value[1] <= MAX_PIXELS:
            raise ValueError(f"must give 2 to {MAX_PIXELS} pixels (12 qubits), such as 8, 64 or [8,16]")
        return value


DatasetConfig = Annotated[TableConfig | ImagesConfig, Field(discriminator="kind")]
