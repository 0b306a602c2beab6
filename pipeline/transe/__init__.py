"""Building, cutting and embedding the graph of the `graph` stage."""
