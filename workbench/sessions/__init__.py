"""Sessions: reading one, marking it, and forgetting it."""
