"""Draw scenes of seeds, and train the network that `fieldkey count` finds them with. See docs/finder.md."""
