"""Reading and writing video, track files and model folders."""
