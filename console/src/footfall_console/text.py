"""Users' text, made safe for a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or recolour."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable_lines(text: str) -> str:
    """`printable`, for text that keeps its line breaks."""
    return "\n".join(map(printable, text.rstrip("\n").split("\n")))
