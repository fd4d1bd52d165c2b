"""What a family of patterns shares."""
