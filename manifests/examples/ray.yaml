# The pods that KubeRay makes for a RayCluster labelled `ray.io/gang-scheduling-enabled`, when its
# batch scheduler is `yunikorn`. Each carries the definition, and a worker group that may scale to
# zero has no minimum. All exist at once, so they need no placeholder. `sleep` stands in for Ray.
apiVersion: v1
kind: Namespace
metadata:
  name: example-ray
  labels:
    corral/enabled: "true"
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-head
  namespace: example-ray
  labels:
    applicationId: tune
    ray.io/cluster: tune
    ray.io/group: headgroup
    ray.io/node-type: head
  annotations:
    yunikorn.apache.org/task-group-name: headgroup
    yunikorn.apache.org/task-groups: >-
      [{"name":"headgroup","minResource":{"cpu":"1","memory":"2Gi"},"minMember":1},
      {"name":"cpu","minResource":{"cpu":"1","memory":"1Gi"},"minMember":2},
      {"name":"gpu","minResource":{"cpu":"4","nvidia.com/gpu":"1"},"minMember":0}]
spec:
  schedulerName: yunikorn
  containers:
    - name: ray-head
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        limits: {cpu: "1", memory: 2Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-cpu-worker-1
  namespace: example-ray
  labels:
    applicationId: tune
    ray.io/cluster: tune
    ray.io/group: cpu
    ray.io/node-type: worker
  annotations:
    yunikorn.apache.org/task-group-name: cpu
    yunikorn.apache.org/task-groups: >-
      [{"name":"headgroup","minResource":{"cpu":"1","memory":"2Gi"},"minMember":1},
      {"name":"cpu","minResource":{"cpu":"1","memory":"1Gi"},"minMember":2},
      {"name":"gpu","minResource":{"cpu":"4","nvidia.com/gpu":"1"},"minMember":0}]
spec:
  schedulerName: yunikorn
  containers:
    - name: ray-worker
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        limits: {cpu: "1", memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: tune-cpu-worker-2
  namespace: example-ray
  labels:
    applicationId: tune
    ray.io/cluster: tune
    ray.io/group: cpu
    ray.io/node-type: worker
  annotations:
    yunikorn.apache.org/task-group-name: cpu
    yunikorn.apache.org/task-groups: >-
      [{"name":"headgroup","minResource":{"cpu":"1","memory":"2Gi"},"minMember":1},
      {"name":"cpu","minResource":{"cpu":"1","memory":"1Gi"},"minMember":2},
      {"name":"gpu","minResource":{"cpu":"4","nvidia.com/gpu":"1"},"minMember":0}]
spec:
  schedulerName: yunikorn
  containers:
    - name: ray-worker
      image: busybox:1.37
      command: [sleep, "600"]
      resources:
        limits: {cpu: "1", memory: 1Gi}
