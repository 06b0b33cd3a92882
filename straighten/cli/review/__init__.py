"""The review page, on which a person accepts, rejects and nudges proposals."""
