"""Learn with the classical methods of the snake and leaf studies."""
