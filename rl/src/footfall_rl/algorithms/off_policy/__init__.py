"""What the off-policy learners share: replay, twin categorical critics, and the update's pace."""
