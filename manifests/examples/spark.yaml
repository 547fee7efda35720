# A Spark driver as the Spark operator submits it with `batchScheduler: yunikorn`. It alone carries
# the definition. Its executors do not exist until it runs, so placeholders hold their room.
# `sleep` stands in for Spark; spark-executors.yaml is what a real driver would then create.
apiVersion: v1
kind: Namespace
metadata:
  name: example-spark
  labels:
    corral/enabled: "true"
---
apiVersion: v1
kind: Pod
metadata:
  name: spark-pi-driver
  namespace: example-spark
  labels:
    spark-app-selector: spark-4f1c9a7e52b34d0c8e6a1b2c3d4e5f60
    spark-role: driver
    sparkoperator.k8s.io/app-name: spark-pi
  annotations:
    yunikorn.apache.org/task-group-name: spark-driver
    yunikorn.apache.org/task-groups: >-
      [{"name":"spark-driver","minMember":1,"minResource":{"cpu":"1","memory":"896Mi"}},
      {"name":"spark-executor","minMember":2,"minResource":{"cpu":"1","memory":"896Mi"}}]
spec:
  schedulerName: yunikorn
  restartPolicy: Never
  containers:
    - name: spark-kubernetes-driver
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        requests: {cpu: "1", memory: 896Mi}
        limits: {memory: 896Mi}
