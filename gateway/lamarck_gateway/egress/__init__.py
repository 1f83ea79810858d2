"""The only way from a sandbox to the network: policy, credential relay and audit."""
