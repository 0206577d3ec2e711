"""Excel writes a character that XML would lose as the likes of `_x000D_`, and such text itself as `_x005F_x000D_`."""

import zipfile
from pathlib import Path

from openpyxl.cell.text import Text
from openpyxl.utils.escape import unescape
from openpyxl.xml.functions import iterparse

_ESCAPED_UNDERSCORE = "x005F_"


class CellText:
    """Gives the text that a workbook's cell shows, for the text that openpyxl gives."""

    def __init__(self, path: Path) -> None:
        # openpyxl drops the second kind of escape from shared text, which then looks like the first.
        self._written: dict[str, str] = {}
        with zipfile.ZipFile(path) as archive:
            for part in (name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")):
                if _ESCAPED_UNDERSCORE.encode() not in archive.read(part):
                    continue
                with archive.open(part) as xml:
                    for _, node in iterparse(xml):
                        if node.tag.endswith("}si") and (item := Text.from_tree(node)) is not None:
                            if _ESCAPED_UNDERSCORE in (text := item.content):
                                self._written[text.replace(_ESCAPED_UNDERSCORE, "")] = text
                            node.clear()

    def __call__(self, text: str) -> str:
        text = self._written.get(text, text)
        if "_x" not in text:
            return text
        # An emoji may be written as its two halves.
        return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
