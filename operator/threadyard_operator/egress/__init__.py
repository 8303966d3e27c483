"""An app's egress proxy: its objects, its CA, and the directory of sandboxes that it asks."""
