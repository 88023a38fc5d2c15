"""Many tracks to an index, and queries of it by words, a picture, a track or a place."""
