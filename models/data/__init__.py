"""The photos that the networks learn from: their list, their terms, and getting them."""
