"""The readers of motion files."""
