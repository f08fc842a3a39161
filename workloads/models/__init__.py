"""Language models, with CPU torch as their reference."""
