"""Options in, exit status out: the console, JSON records, the review page and the live view."""
