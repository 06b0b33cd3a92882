"""Decide the turn of a clip, and the tilt of each of its frames."""
