# The executors of spark.yaml. Apply them once the driver runs: each takes a placeholder's room.
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-exec-1
  namespace: example-spark
  labels:
    spark-app-selector: spark-4f1c9a7e52b34d0c8e6a1b2c3d4e5f60
    spark-exec-id: "1"
    spark-role: executor
    sparkoperator.k8s.io/app-name: spark-pi
  annotations:
    yunikorn.apache.org/task-group-name: spark-executor
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: spark-kubernetes-executor
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        requests: {cpu: "1", memory: 896Mi}
        limits: {memory: 896Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-exec-2
  namespace: example-spark
  labels:
    spark-app-selector: spark-4f1c9a7e52b34d0c8e6a1b2c3d4e5f60
    spark-exec-id: "2"
    spark-role: executor
    sparkoperator.k8s.io/app-name: spark-pi
  annotations:
    yunikorn.apache.org/task-group-name: spark-executor
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: spark-kubernetes-executor
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        requests: {cpu: "1", memory: 896Mi}
        limits: {memory: 896Mi}
