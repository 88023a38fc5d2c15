"""What a scan or a site has stored, for review: its footage, timelines, clips and exports."""
