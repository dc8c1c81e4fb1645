"""Look-alikes of scikit-learn, SciPy, pandas and Surprise. Each module imports its own peer, and no other."""
