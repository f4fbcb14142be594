"""Trees whose splits have any number of branches: the engine of ID3 and C4.5."""
