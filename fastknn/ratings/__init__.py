"""Ratings from frames, matrices and triples: their labels, and what their values mean."""
