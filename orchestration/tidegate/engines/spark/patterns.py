"""A contract's pattern is RE2, and Spark's are Java's. The two read some of the same text differently."""

import re

_WORD = "[0-9A-Za-z_]"
_SPACE = r"\t\n\f\r "
_POSIX = {
    name.lower(): name
    for name in ("Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct", "Space")
} | {"upper": "Upper", "xdigit": "XDigit"}
_ESCAPES = {
    r"\s": f"[{_SPACE}]",
    r"\S": f"[^{_SPACE}]",
    r"\v": r"\x0b",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_ESCAPE = r"\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\[0-7]{1,3}|\\."
_NAMED_CLASS = r"\[:\^?[a-z]+:\]"
_PIECE = re.compile(
    rf"{_ESCAPE}|\[\^?\]?(?:{_NAMED_CLASS}|\\.|[^\]])*\]|\(\?P?<\w+>|\(\?[a-zA-Z-]+[:)]|\{{\d+(?:,\d*)?\}}|.", re.DOTALL
)
_MEMBER = re.compile(rf"{_ESCAPE}|{_NAMED_CLASS}|.", re.DOTALL)


def java_pattern(pattern: str) -> str:
    # Only \n ends a line, and case is folded beyond ASCII.
    pieces, multiline = ["(?du)"], [False]
    for piece in _PIECE.findall(pattern):
        if piece.startswith("("):
            flags = re.fullmatch(r"\(\?([a-zA-Z]*)-?([a-zA-Z]*)[:)]", piece)
            if not piece.endswith(")"):
                multiline.append(multiline[-1])
            if flags:
                multiline[-1] = ("m" in flags[1] or multiline[-1]) and "m" not in flags[2]
            # Greed decides what is matched, never whether.
            piece = piece.replace("U", "") if flags else "("
        elif piece == ")" and len(multiline) > 1:
            multiline.pop()
        elif piece == "$" and not multiline[-1]:
            # Java's would also match before a last line end.
            piece = r"\z"
        elif piece == "{":
            piece = r"\{"
        elif piece.startswith("["):
            opening = "[^" if piece.startswith("[^") else "["
            piece = opening + "".join(map(_member, _MEMBER.findall(piece[len(opening) : -1]))) + "]"
        pieces.append(_escape(piece))
    return "".join(pieces)


def _member(member: str) -> str:
    if named := re.fullmatch(r"\[:(\^?)([a-z]+):\]", member):
        return f"[{named[1]}{_WORD[1:]}" if named[2] == "word" else rf"[{named[1]}\p{{{_POSIX[named[2]]}}}]"
    return f"\\{member}" if member in ("[", "]", "&") else _escape(member)


def _escape(piece: str) -> str:
    if named := re.fullmatch(r"\\([pP])\{(\^?)(\w+)\}", piece):
        kind = named[1].swapcase() if named[2] else named[1]
        return rf"\{kind}{{{'all' if named[3] == 'Any' else 'Is' + named[3]}}}"
    if re.fullmatch(r"\\[0-7]+", piece):
        return rf"\x{{{int(piece[1:], 8):x}}}"
    return _ESCAPES.get(piece, piece)
