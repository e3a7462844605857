"""What is timed, and the processes that it is timed in."""
