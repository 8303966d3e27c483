"""An app's egress proxy: mitmproxy, with the rules that the operator generates."""
