"""What a run keeps, so that it stays the task that it trained on."""
