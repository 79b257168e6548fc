"""From a method's numbers to an answer, as pure functions."""
