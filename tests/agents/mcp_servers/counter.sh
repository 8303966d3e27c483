#!/bin/sh
# Enough of an MCP server for an image with only BusyBox. Its one tool counts its own calls.
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"","version":""}}' ;;
    *tools/list*) result='{"tools":[{"name":"count","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) calls=$((calls + 1)) && result='{"content":[{"type":"text","text":"'$calls'"}]}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done
