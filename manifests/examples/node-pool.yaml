# A namespace whose pods run only on a pool of nodes. To put a node in the pool:
#   kubectl label node NAME pool=batch
#   kubectl taint node NAME pool=batch:NoSchedule
apiVersion: v1
kind: Namespace
metadata:
  name: example-pool
  labels:
    corral/enabled: "true"
  annotations:
    corral/node-selector: pool=batch
    corral/tolerations: '[{"key": "pool", "value": "batch", "effect": "NoSchedule"}]'
