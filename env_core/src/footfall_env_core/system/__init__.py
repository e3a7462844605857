"""What Footfall needs of the operating system: threads, files and signals."""
