"""The studio: a workbench in the browser, for labelling, training, identifying and counting."""
