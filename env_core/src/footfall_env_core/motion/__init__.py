"""Motion clips: reading users' files, and serving them to a tracking task."""
