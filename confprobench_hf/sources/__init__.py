"""Public datasets, users' files and generated problems, as records."""
