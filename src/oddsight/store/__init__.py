"""What `watch` keeps, in SQLite or PostgreSQL: events, tracks, pictures, the outbox and accounts."""
