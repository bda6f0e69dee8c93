"""A seeded, simulated study in the real file layout."""
