"""JPEG, with what is attached to it."""
