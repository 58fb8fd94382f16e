"""What a process runs on and what it has loaded."""
