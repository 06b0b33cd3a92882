"""How a clip's picture moves."""
