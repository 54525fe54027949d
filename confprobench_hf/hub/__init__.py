"""Installation by bare name, and uploads."""
