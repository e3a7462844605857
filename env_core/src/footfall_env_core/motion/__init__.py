"""What a tracking task says about its clips. `clips` loads them."""
