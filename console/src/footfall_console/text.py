"""Users' text, made safe for a terminal."""


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or recolour."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
