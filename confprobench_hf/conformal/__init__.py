"""Arrays in, prediction intervals out."""
