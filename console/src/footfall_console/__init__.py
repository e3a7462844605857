"""The footfall command and its live training panel."""
