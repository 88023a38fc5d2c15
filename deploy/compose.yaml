services:
  oddsight:
    build: ..
    # A proxy on this computer reaches the page through the gateway of the network below.
    command: [watch, --host, 0.0.0.0, --trusted-proxy, 172.31.84.1]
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

networks:
  default:
    ipam:
      config:
        - subnet: 172.31.84.0/24
          gateway: 172.31.84.1
