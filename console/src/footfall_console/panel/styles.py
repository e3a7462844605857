"""The panel's styles, from the terminal's own palette, so that they suit light and dark themes."""

from rich.style import Style

BORDER = Style(color="bright_black")
HEADING = Style(color="cyan", bold=True)
ACCENT = Style(color="cyan")
SELECTED = Style(color="cyan", bold=True, reverse=True)
STRONG = Style(bold=True)
FAINT = Style(dim=True)
GOOD = Style(color="green")
CAUTION = Style(color="yellow")
BAD = Style(color="red")
