"""Where transitions are kept between collecting and learning."""
