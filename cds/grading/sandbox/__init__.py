"""Run untrusted Python under kernel-enforced restrictions, which docs/mercury.md lists.

`client` runs in the cds process and starts `server`, which forks a child for each request.
The child applies `confinement`, and then handles the request in `harness`.
"""
