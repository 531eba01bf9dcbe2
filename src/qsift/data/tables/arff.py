"""Weka's and OpenML's ARFF: a list of attributes, above rows that the CSV parser reads.

SciPy's reader refuses string attributes and text beyond ASCII, which many published files have.
"""

import re
from collections.abc import Collection, Iterator

from qsift.data.names import unique_names
from qsift.data.tables.delimited import DelimitedFile
from qsift.errors import QsiftError

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+(?P<name>'(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)\s*(?P<nominal>\{)?""", re.I)


class ArffFile(DelimitedFile):
    delimiter = ","
    _escape = "\\"

    def _read_top(self, expected: Collection[str]) -> tuple[list[str], list[str]]:
        attributes: list[re.Match[str]] = []
        for number, line in enumerate(self._lines(0), 1):
            if line.strip().lower().startswith("@data") and attributes:
                self._skip = number
                break
            if attribute := _ATTRIBUTE.match(line):
                attributes.append(attribute)
        else:
            raise QsiftError(f"{self._name} has no @attribute lines with @data below them. Export it again.")
        top = "".join(self._top_lines(self._skip))
        if top.lstrip().startswith("{"):
            raise QsiftError(f"{self._name} has sparse rows. Save it as dense ARFF, or as CSV.")
        self._quote = '"' if re.search(r'(^|,) *"', top, re.MULTILINE) else "'"
        self._top, self._suits_arrow = [], False  # Arrow knows no comments.
        names = unique_names(attribute["name"].strip("'\"") for attribute in attributes)
        self.text = [name for name, attribute in zip(names, attributes, strict=True) if attribute["nominal"]]
        return names, []

    def _lines(self, skip: int) -> Iterator[str]:
        """Comments become blank lines, so that the others keep their numbers."""
        return ("\n" if line.lstrip().startswith("%") else line for line in super()._lines(skip))
