services:
  oddsight:
    build: ..
    restart: unless-stopped
    stop_grace_period: 60s
    ports:
      - "127.0.0.1:8420:8420"
    env_file:
      - path: secrets.env
        required: false
    volumes:
      # The folder and not the file, since the page replaces site.toml when it saves. User 1000 must own it.
      - ./site:/site
      - cache:/cache

volumes:
  cache:
