"""Paths into shots, shots side by side, and one shot's way through the steps."""
