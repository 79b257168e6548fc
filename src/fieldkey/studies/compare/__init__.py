"""Run several methods, or a study's experiment, on the same splits, and report on them."""
