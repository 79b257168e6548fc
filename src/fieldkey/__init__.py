"""Turn labelled photos into a species identifier that knows how good it is."""
