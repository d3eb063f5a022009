#!/bin/sh
# Starts an empty PostgreSQL whose user postgres has the password $PASSWORD.
set -eu
for bin in /usr/lib/postgresql/*/bin; do PATH=$bin:$PATH; done
export PGDATA=/tmp/data LANG=C
echo "$PASSWORD" >/tmp/password
initdb --no-sync --encoding UTF8 --auth scram-sha-256 --pwfile /tmp/password
echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
exec postgres -c listen_addresses='*' -c unix_socket_directories=/tmp
