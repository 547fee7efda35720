"""A real control plane and two of each Corral process, under a mixed load and every fault."""
