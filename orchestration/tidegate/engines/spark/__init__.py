"""`engine: spark`. Nothing here is imported unless a project asks for it."""

import re

# Spark takes a path with one of these for a pattern, which names other files, or silently none.
PATTERN_MARK = re.compile(r"[*?\[\]{}\\]")
