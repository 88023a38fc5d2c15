"""Static reports: HTML, pictures and clips that work offline."""
