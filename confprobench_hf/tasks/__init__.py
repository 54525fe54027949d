"""Problems to requests, replies to predictions."""
