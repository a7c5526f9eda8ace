#!/bin/sh
# Calls shardd's public API as JSON, in which keys and values are base64.
#
#   shardd start --dir data --api 127.0.0.1:7500 &
#   sh examples/api/curl.sh 127.0.0.1:7500
set -eu
api=http://${1:-127.0.0.1:7500}/shardd.v1.KV

call() {
	curl --silent --show-error -H 'Content-Type: application/json' -d "$2" "$api/$1"
	echo
}
base64_of() { printf %s "$1" | base64; }

key=$(base64_of curl/greeting)
hello=$(base64_of hello)

call Put '{"key": "'"$key"'", "value": "'"$hello"'"}'
call Get '{"key": "'"$key"'"}'

# If the greeting is still there, replace it with a counter, and list the keys.
call Txn '{
  "conditions": [{"key": "'"$key"'", "equals": "'"$hello"'"}],
  "then": [
    {"delete": {"key": "'"$key"'"}},
    {"increment": {"key": "'"$(base64_of curl/count)"'", "delta": 1}},
    {"scan": {"prefix": "'"$(base64_of curl/)"'"}}
  ]
}'

# An error has a code and a message.
call Get '{"key": "'"$key"'"}'
