"""Writes a policy for a controller: in our own format, in Unitree's or in BeyondMimic's."""
