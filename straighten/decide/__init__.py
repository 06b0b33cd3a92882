"""Evidence and options in, a correction or a reason out. Pure: no pixels, no files."""
