"""The sizes past which a file is refused. They keep memory and temporary disk space bounded."""

ROW_BYTES = 16 * 2**20
COLUMNS = 10_000
NESTING = 100
UNPACKED_BYTES = 64 * 2**30
# Tables pack to a tenth or so. A file that swells more than this, beyond a size that is harmless anyway, holds none.
UNPACKED_RATIO = 500
HARMLESS_BYTES = 256 * 2**20
# A workbook's shared text and styles are held in memory, unlike its sheets.
WORKBOOK_MEMORY_BYTES = 256 * 2**20
LINES_ABOVE_HEADER = 100
