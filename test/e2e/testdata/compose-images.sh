#!/usr/bin/env bash
# Makes candor-test/go from the programs in ./built, and candor-test/postgres from the machine's Postgres.
set -euo pipefail

mkdir go postgres postgres/root
mv built go/
cat >go/go <<'SCRIPT'
#!/bin/sh
[ "$1" = build ] || exit 0
[ -f cmd/candor/main.go ] && cp -r /built /programs
SCRIPT
chmod +x go/go
printf 'FROM candor-test/busybox\nCOPY built /built\nCOPY go /bin/go\n' >go/Dockerfile
docker build --quiet --tag candor-test/go go

home=$(printf '%s\n' /usr/lib/postgresql/* | sort -V | tail -1)
programs=("$home"/bin/{postgres,initdb,pg_isready} "$home"/lib/{plpgsql,dict_snowball}.so)
mapfile -t libraries < <(ldd "${programs[@]}" | grep -o '/[^ :]* ' | tr -d ' ' | sort -u)
cp -Lr --parents "${programs[@]}" "${libraries[@]}" "/usr/share/postgresql/${home##*/}" /usr/share/zoneinfo/UTC postgres/root
cat >postgres/root/start <<'SCRIPT'
#!/bin/sh -e
mkdir -p /var/run/postgresql "$PGDATA"
chown postgres /var/run/postgresql "$PGDATA"
if [ ! -e "$PGDATA/PG_VERSION" ]; then
  su postgres -c "PATH=$PATH; initdb -U $POSTGRES_USER -A trust -E UTF8 && echo CREATE DATABASE $POSTGRES_USER | postgres --single postgres"
fi
exec su postgres -c "PATH=$PATH; exec $*"
SCRIPT
chmod +x postgres/root/start
cat >postgres/Dockerfile <<DOCKERFILE
FROM candor-test/busybox
COPY root /
RUN echo postgres:x:999:999::/tmp:/bin/sh >>/etc/passwd && echo postgres:x:999: >>/etc/group
ENV PATH=$home/bin:/bin PGDATA=/var/lib/postgresql/data
STOPSIGNAL SIGINT
ENTRYPOINT ["/start"]
DOCKERFILE
docker build --quiet --tag candor-test/postgres postgres
