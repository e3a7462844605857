"""What several engine adapters share."""
