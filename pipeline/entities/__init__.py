"""What the `graph` and `link` stages are made of."""
