# Two teams share a cluster. Check it with: corral validate queues.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: corral-config
  namespace: corral
data:
  queues.yaml: |
    partitions:
      - name: default
        placementrules:
          - name: provided
          - name: tag
            value: namespace
            create: true
            parent: {name: fixed, value: root.shared}
        queues:
          - name: root
            queues:
              - name: training
                submitacl: " researchers"
                resources:
                  guaranteed: {vcore: 40, memory: 160Gi}
                  max: {vcore: 80, memory: 320Gi, nvidia.com/gpu: 16}
                limits:
                  - users: ["*"]
                    maxresources: {nvidia.com/gpu: 4}
              - name: shared
                parent: true
                submitacl: "*"
                childtemplate:
                  maxapplications: 10
                  resources:
                    max: {vcore: 8, memory: 32Gi}
