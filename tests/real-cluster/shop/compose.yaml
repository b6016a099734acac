# Two services use port 80, the app calls its database by an alias, and no port of that is declared.
services:
  proxy:
    image: ${IMAGE}
    ports: ["8080:80"]
    volumes: ["./nginx.conf:/etc/nginx.conf:ro"]
    depends_on: [shop_app]
  shop_app:
    image: ${IMAGE}
    command: httpd -f -p 80 -h /srv
    environment:
      - DB_HOST=store
      - PUBLIC_URL=http://localhost:8080
      - FLAG=ctf{from_compose}
    volumes: ["./page:/srv/cgi-bin/page:ro"]
  db:
    image: ${IMAGE}
    command: socat TCP-LISTEN:6379,fork,reuseaddr "SYSTEM:echo 42 items"
    networks:
      default:
        aliases: [store]
