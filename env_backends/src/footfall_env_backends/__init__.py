"""Physics engine adapters for Footfall."""
