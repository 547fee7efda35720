# Rendered from manifests/helm by scripts/render-manifests. Edit the chart, not this file.
---
# Source: corral/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: "corral"
  labels:
    app.kubernetes.io/name: corral
    pod-security.kubernetes.io/enforce: restricted

---
# Source: corral/templates/availability.yaml
# Some clusters admit this class outside kube-system only where a quota covers it.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: corral-critical-pods
  namespace: "corral"
  labels:
    app.kubernetes.io/name: corral
spec:
  hard:
    pods: "100"
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}

---
# Source: corral/templates/availability.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
spec:
  maxUnavailable: 1
  # A replica that cannot start must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: scheduler
---
# Source: corral/templates/availability.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
spec:
  maxUnavailable: 1
  # A replica that cannot start must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: webhook
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
---
# Source: corral/templates/webhook-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  # For how many pods a gang's Job runs at once.
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  # To notice when PodGroups come to be served.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [podgroups.scheduling.volcano.sh, podgroups.scheduling.x-k8s.io]
    verbs: [list, watch]
  # Patched for the status, which has no subresource here.
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # To learn whether a bind that got no answer has landed.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  # Placeholders are created and deleted, and the victims of preemption are deleted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # Patched to choose a volume or a node for a claim that waits for its first consumer.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch, patch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceslices]
    verbs: [list, watch]
  # A claim is given a finalizer, and then its devices and its pods.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [list, watch, patch]
  # From Kubernetes 1.36, writing the allocation or the pods into the status takes both.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/binding, resourceclaims/status]
    verbs: [patch]
  # To refuse to start beside YuniKorn.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-mutations]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-validations]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # To check the tokens of REST clients, and whether a pod with YuniKorn's labels could bind.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
# Source: corral/templates/scheduler-rbac.yaml
# Bound to nobody. It lets a token read the scheduler's REST API from beyond loopback.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-viewer
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: viewer
rules:
  - nonResourceURLs: [/corral]
    verbs: [get]
---
# Source: corral/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # To keep caBundle and the scheduler names in its conditions current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [corral]
    verbs: [list, watch, patch]
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: corral-scheduler
subjects:
  - kind: ServiceAccount
    name: corral-scheduler
    namespace: "corral"
---
# Source: corral/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: corral-webhook
subjects:
  - kind: ServiceAccount
    name: corral-webhook
    namespace: "corral"
---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # The last good settings.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [corral-state]
    verbs: [create, patch]
  # Which replica leads.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [corral-scheduler]
    verbs: [get, create, update]

---
# Source: corral/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Kubernetes cannot limit create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [corral-webhook-certs]
    verbs: [get, list, watch, update]

---
# Source: corral/templates/scheduler-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: corral-scheduler
subjects:
  - kind: ServiceAccount
    name: corral-scheduler
    namespace: "corral"
---
# Source: corral/templates/webhook-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: corral-webhook
subjects:
  - kind: ServiceAccount
    name: corral-webhook
    namespace: "corral"
---
# Source: corral/templates/scheduler.yaml
apiVersion: v1
kind: Service
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
spec:
  selector:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  ports:
    - name: http
      port: 9080
      targetPort: http

---
# Source: corral/templates/webhook.yaml
apiVersion: v1
kind: Service
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
spec:
  selector:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  ports:
    - name: https
      port: 443
      targetPort: https

---
# Source: corral/templates/scheduler.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
  namespace: "corral"
spec:
  # A leader and a warm standby.
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: corral
        app.kubernetes.io/component: scheduler
    spec:
      serviceAccountName: corral-scheduler
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: corral
              app.kubernetes.io/component: scheduler
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: corral
              app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scheduler
          image: "corral:0.1.0"
          imagePullPolicy: IfNotPresent
          command: ["corral","scheduler"]
          args:
            - --system-namespace=corral
            - --listen=0.0.0.0:9080
          ports:
            - name: http
              containerPort: 9080
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # In memory, so that the webhook's private key never reaches the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
# Source: corral/templates/webhook.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: corral-webhook
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
  namespace: "corral"
spec:
  replicas: 2
  # The webhook fails closed, so an upgrade starts a new replica before it stops an old one.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: corral
      app.kubernetes.io/component: webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: corral
        app.kubernetes.io/component: webhook
    spec:
      serviceAccountName: corral-webhook
      enableServiceLinks: false
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: corral
              app.kubernetes.io/component: webhook
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: corral
              app.kubernetes.io/component: webhook
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: webhook
          image: "corral:0.1.0"
          imagePullPolicy: IfNotPresent
          command: ["corral-webhook","serve"]
          args:
            - --system-namespace=corral
            - --listen=0.0.0.0:9089
          ports:
            - name: https
              containerPort: 9089
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          # Keeps answering until the API server has stopped sending calls here.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        # In memory, so that the webhook's private key never reaches the node's disk.
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
# Source: corral/templates/webhook-configuration.yaml
# The webhook fills in each caBundle, and keeps the scheduler names in the conditions below equal
# to the setting service.schedulerNames.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: corral
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
webhooks:
  # Every pod of a managed namespace, less those that a node needs in order to become ready.
  - name: managed.pods.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"In","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    matchConditions:
      - name: not-a-mirror-pod
        expression: >-
          !(request.userInfo.?groups.orValue([]).exists(g, g in ["system:nodes", "system:masters"])
          && "kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
      - name: not-another-schedulers-daemon
        expression: >-
          !(request.userInfo.?username.orValue("") in
          ["system:serviceaccount:kube-system:daemon-set-controller", "system:kube-controller-manager"]
          && object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet"))
          || object.spec.schedulerName in ["corral","yunikorn"]
  # Elsewhere, only the pods that ask for Corral by name.
  - name: named.pods.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate/named
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"NotIn","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
        scope: Namespaced
    matchConditions:
      - name: names-corral
        expression: >-
          object.spec.schedulerName in ["corral","yunikorn"]
      - name: not-a-mirror-pod
        expression: >-
          !(request.userInfo.?groups.orValue([]).exists(g, g in ["system:nodes", "system:masters"])
          && "kubernetes.io/config.mirror" in object.metadata.?annotations.orValue({}))
  # Edits of what the scheduler believes about one of its pods, also through a subresource.
  - name: updates.pods.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate/named
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/*]
        scope: Namespaced
    matchConditions:
      - name: marks-change
        expression: >-
          request.userInfo.?username.orValue("") != "system:serviceaccount:corral:corral-scheduler"
          && oldObject.spec.schedulerName in ["corral","yunikorn"]
          && [object.metadata].exists(new, [oldObject.metadata].exists(old,
          (new.?labels != old.?labels || new.?annotations != old.?annotations)
          && (["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector",
          "yunikorn.apache.org/queue", "queue", "volcano.sh/queue-name"].exists(k, new.?labels[?k] != old.?labels[?k])
          || ["yunikorn.apache.org/app-id", "yunikorn.apache.org/queue",
          "volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name",
          "yunikorn.apache.org/user.info"].exists(k, new.?annotations[?k] != old.?annotations[?k])
          || ["yunikorn.apache.org/username", "placeholder"].exists(k, new.?labels[?k] != old.?labels[?k])
          || [new, old].exists(m, m.?annotations.orValue({}).exists(k,
          (k.startsWith("corral/") && !k.startsWith("corral/topology-")
          && !(k in ["corral/gang", "corral/disruption"])
          || k in ["internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder"])
          && new.?annotations[?k] != old.?annotations[?k])))
          || new.?ownerReferences.orValue([]).exists(o, o.kind == "DaemonSet"
          && !old.?ownerReferences.orValue([]).exists(p, p.kind == o.kind && p.apiVersion == o.apiVersion
          && p.uid == o.uid && p.?controller == o.?controller))))
  # A tenant's Binding would skip the queue. Whoever may bind in every namespace is a scheduler.
  - name: managed.bindings.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"In","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
        scope: Namespaced
    matchConditions:
      - name: not-a-schedulers
        expression: >-
          request.userInfo.?username.orValue("") != "system:serviceaccount:corral:corral-scheduler" &&
          request.userInfo.?username.orValue("") != "system:kube-scheduler"
          && !authorizer.group("").resource("pods").subresource("binding").check("create").allowed()
  # Elsewhere, only one that would write Corral's keys onto the pod.
  - name: named.bindings.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate/named
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"NotIn","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/binding, bindings]
        scope: Namespaced
    matchConditions:
      - name: marked-and-not-a-schedulers
        expression: >-
          request.userInfo.?username.orValue("") != "system:serviceaccount:corral:corral-scheduler" &&
          [object.metadata].exists(new, [dyn({})].exists(old,
          ["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector",
          "yunikorn.apache.org/queue", "queue", "volcano.sh/queue-name"].exists(k, new.?labels[?k] != old.?labels[?k])
          || ["yunikorn.apache.org/app-id", "yunikorn.apache.org/queue",
          "volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name",
          "yunikorn.apache.org/user.info"].exists(k, new.?annotations[?k] != old.?annotations[?k])
          || ["yunikorn.apache.org/username", "placeholder"].exists(k, new.?labels[?k] != old.?labels[?k])
          || [new, old].exists(m, m.?annotations.orValue({}).exists(k,
          (k.startsWith("corral/") && !k.startsWith("corral/topology-")
          && !(k in ["corral/gang", "corral/disruption"])
          || k in ["internal.yunikorn.apache.org/placeholder", "yunikorn.apache.org/placeholder"])
          && new.?annotations[?k] != old.?annotations[?k])))) &&
          request.userInfo.?username.orValue("") != "system:kube-scheduler"
          && !authorizer.group("").resource("pods").subresource("binding").check("create").allowed()
  # New workloads, and edits that can change whom a template runs as.
  - name: managed.workloads.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"In","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
        scope: Namespaced
      - apiGroups: ["apps"]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        scope: Namespaced
      - apiGroups: ["batch"]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
        scope: Namespaced
    matchConditions:
      - name: user-may-change
        expression: >-
          !(request.userInfo.?username.orValue("") in
          ["system:serviceaccount:kube-system:deployment-controller", "system:kube-controller-manager"])
          && (request.operation == "CREATE"
          || [(has(object.spec.jobTemplate) ? object.spec.jobTemplate : object).spec.template].exists(now,
          [(has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate : oldObject).spec.template].exists(was,
          [now.?metadata.orValue({})].exists(new, [was.?metadata.orValue({})].exists(old,
          ["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector",
          "yunikorn.apache.org/queue", "queue", "volcano.sh/queue-name"].exists(k, new.?labels[?k] != old.?labels[?k])
          || ["yunikorn.apache.org/app-id", "yunikorn.apache.org/queue",
          "volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name",
          "yunikorn.apache.org/user.info"].exists(k, new.?annotations[?k] != old.?annotations[?k])
          || now.spec.?schedulerName != was.spec.?schedulerName
          || (now.spec.?containers != was.spec.?containers
          || now.spec.?initContainers != was.spec.?initContainers)
          && !old.?annotations[?"yunikorn.apache.org/user.info"].orValue("")
          .startsWith('{"user":"' + request.userInfo.?username.orValue("") + '",'))))))
  - name: named.workloads.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    reinvocationPolicy: Never
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: corral
        path: /mutate/named
        port: 443
    namespaceSelector:
      matchExpressions:
        - {"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["kube-system","corral"]}
        - {"key":"corral/enabled","operator":"NotIn","values":["true"]}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicationcontrollers]
        scope: Namespaced
      - apiGroups: ["apps"]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        scope: Namespaced
      - apiGroups: ["batch"]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs, jobs]
        scope: Namespaced
    matchConditions:
      - name: names-corral-and-user-may-change
        expression: >-
          (has(object.spec.jobTemplate) ? object.spec.jobTemplate : object).spec.template.spec.schedulerName in ["corral","yunikorn"] &&
          !(request.userInfo.?username.orValue("") in
          ["system:serviceaccount:kube-system:deployment-controller", "system:kube-controller-manager"])
          && (request.operation == "CREATE"
          || [(has(object.spec.jobTemplate) ? object.spec.jobTemplate : object).spec.template].exists(now,
          [(has(oldObject.spec.jobTemplate) ? oldObject.spec.jobTemplate : oldObject).spec.template].exists(was,
          [now.?metadata.orValue({})].exists(new, [was.?metadata.orValue({})].exists(old,
          ["yunikorn.apache.org/app-id", "applicationId", "spark-app-selector",
          "yunikorn.apache.org/queue", "queue", "volcano.sh/queue-name"].exists(k, new.?labels[?k] != old.?labels[?k])
          || ["yunikorn.apache.org/app-id", "yunikorn.apache.org/queue",
          "volcano.sh/queue-name", "scheduling.volcano.sh/queue-name", "scheduling.k8s.io/group-name",
          "yunikorn.apache.org/user.info"].exists(k, new.?annotations[?k] != old.?annotations[?k])
          || now.spec.?schedulerName != was.spec.?schedulerName
          || (now.spec.?containers != was.spec.?containers
          || now.spec.?initContainers != was.spec.?initContainers)
          && !old.?annotations[?"yunikorn.apache.org/user.info"].orValue("")
          .startsWith('{"user":"' + request.userInfo.?username.orValue("") + '",'))))))

---
# Source: corral/templates/settings-validation.yaml
# The webhook fills in the caBundle. It fails open, since the scheduler refuses bad settings too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: corral
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: webhook
webhooks:
  - name: settings.corral.internal
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: 10
    clientConfig:
      service:
        name: corral-webhook
        namespace: "corral"
        path: /validate/settings
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [configmaps]
        scope: Namespaced
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: "corral"
    matchConditions:
      - name: holds-settings
        expression: >-
          object.metadata.?name.orValue("") in ["yunikorn-defaults", "yunikorn-configs", "corral-config"]
      # A bad value that got through must not keep a label or a finalizer from being changed.
      - name: changes-a-value
        expression: >-
          oldObject == null || object.?data != oldObject.?data || object.?binaryData != oldObject.?binaryData

---
# Source: corral/templates/scheduler-flowschema.yaml
# Without it, renewals would queue with the scheduler's own binds, and a burst could cost the Lease.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: corral-scheduler
  labels:
    app.kubernetes.io/name: corral
    app.kubernetes.io/component: scheduler
spec:
  matchingPrecedence: 200
  priorityLevelConfiguration:
    name: leader-election
  distinguisherMethod:
    type: ByUser
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: corral-scheduler
            namespace: "corral"
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: ["corral"]
          verbs: [get, update]
