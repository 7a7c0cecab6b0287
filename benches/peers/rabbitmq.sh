#!/usr/bin/env bash
# Runs a command beside a private RabbitMQ on loopback, whose port it gives in RABBITMQ_PORT.
# Needs Debian's rabbitmq-server.
set -euo pipefail

folder=$(mktemp -d)
export RABBITMQ_PORT=5682 ERL_EPMD_PORT=4379 ERL_EPMD_ADDRESS=127.0.0.1
cat >"$folder/rabbitmq.conf" <<END
listeners.tcp.1 = 127.0.0.1:$RABBITMQ_PORT
distribution.listener.interface = 127.0.0.1
END
echo '[].' >"$folder/plugins"

epmd -address 127.0.0.1 -port "$ERL_EPMD_PORT" &
epmd=$!
HOME=$folder RABBITMQ_NODENAME=race@localhost RABBITMQ_CONFIG_FILE=$folder/rabbitmq.conf \
  RABBITMQ_MNESIA_BASE=$folder/data RABBITMQ_LOG_BASE=$folder/log RABBITMQ_PID_FILE=$folder/pid \
  RABBITMQ_ENABLED_PLUGINS_FILE=$folder/plugins \
  RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}' \
  /usr/lib/rabbitmq/bin/rabbitmq-server >"$folder/output" 2>&1 &
broker=$!
trap 'kill "$broker" || true; wait "$broker" || true; kill "$epmd"; rm -rf "$folder"' EXIT

until grep -q 'completed with' "$folder/output"; do
  kill -0 "$broker" || { cat "$folder/output" >&2; exit 1; }
  sleep 0.5
done
"$@"
