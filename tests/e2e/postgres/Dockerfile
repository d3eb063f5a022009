# The tests' database on kind. For the local cluster, scripts/cluster.sh packs the same files.
FROM docker.io/library/postgres:17-bookworm
COPY passwd /etc/passwd
COPY start.sh /
ENTRYPOINT ["/start.sh"]
