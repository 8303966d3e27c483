"""NetworkPolicies, and the canary that checks that the cluster enforces them."""
