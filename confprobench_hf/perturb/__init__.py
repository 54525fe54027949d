"""Changes to wording and images that keep the meaning."""
