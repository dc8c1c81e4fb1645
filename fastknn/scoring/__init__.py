"""The predictor, the recommender, and their parts."""
