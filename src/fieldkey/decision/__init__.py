"""Turn a method's numbers into an answer, with pure functions."""
