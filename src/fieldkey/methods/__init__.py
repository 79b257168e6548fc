"""Ways to learn from photos, behind one interface."""
