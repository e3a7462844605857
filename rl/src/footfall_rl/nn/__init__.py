"""Networks, distributions and optimisers that the algorithms share."""
