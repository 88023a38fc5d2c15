"""The review page, and the JSON API under it."""
