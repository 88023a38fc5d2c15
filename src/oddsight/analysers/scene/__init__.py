"""What has changed in a view and stayed, and what happens there with no upright person tracked doing it."""
