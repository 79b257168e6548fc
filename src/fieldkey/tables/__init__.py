"""Read tables as people save and type them, the classes table among them."""
