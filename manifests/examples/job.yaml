# An ordinary Job. It says nothing about Corral: the namespace's label hands its pods over.
apiVersion: v1
kind: Namespace
metadata:
  name: example-batch
  labels:
    corral/enabled: "true"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hello
  namespace: example-batch
spec:
  parallelism: 2
  completions: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.37
          command: [sleep, "10"]
          resources:
            requests: {cpu: 100m, memory: 32Mi}
