"""The metrics, one to a file. None knows how its columns arrive; `protocol` says what each provides."""
