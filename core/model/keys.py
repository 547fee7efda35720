"""The names that users write on their objects. YuniKorn's spelling is ours too.

The manual lists every key under the comment that heads its group, with the text below it: first
where the key goes, then a colon and what it means.
"""

SYSTEM_NAMESPACE = "corral"

# Later ones win, key by key.
SETTINGS_CONFIGMAPS = ("yunikorn-defaults", "yunikorn-configs", "corral-config")
STATE_CONFIGMAP = "corral-state"
CERTIFICATES_SECRET = "corral-webhook-certs"
LEASE = "corral-scheduler"

# Namespaces
ENABLED = "corral/enabled"
"""Label: `true` hands the namespace's new pods to Corral."""
NODE_SELECTOR = "corral/node-selector"
"""Annotation: The selector of its node pool, as `key=value,key2=value2`."""
TOLERATIONS = "corral/tolerations"
"""Annotation: The tolerations of its node pool, as a JSON list."""
NAMESPACE_QUOTA = "yunikorn.apache.org/namespace.quota"
"""Annotation: The `max` of the queue that a placement rule creates for it, as JSON such as `{"cpu":
"4", "memory": "8Gi"}`."""
NAMESPACE_GUARANTEED = "yunikorn.apache.org/namespace.guaranteed"
"""Annotation: That queue's guarantee, in the same form."""
NAMESPACE_MAX_CPU = "yunikorn.apache.org/namespace.max.cpu"
"""Annotation: That queue's `max` of CPU. Read only without `namespace.quota`."""
NAMESPACE_MAX_MEMORY = "yunikorn.apache.org/namespace.max.memory"
"""Annotation: That queue's `max` of memory. Read only without `namespace.quota`."""
NAMESPACE_MAX_APPS = "yunikorn.apache.org/namespace.maxApps"
"""Annotation: That queue's `maxapplications`. `0` leaves the template's."""
ENABLE_YUNIKORN = "yunikorn.apache.org/namespace.enableYuniKorn"
"""Annotation: Overrides the settings `processNamespaces` and `bypassNamespaces`. Anything but
`true` means off. It cannot opt a namespace in."""
GENERATE_APP_ID = "yunikorn.apache.org/namespace.generateAppId"
"""Annotation: Overrides the settings `labelNamespaces` and `noLabelNamespaces`. Anything but `true`
means off."""
PARENT_QUEUE = "yunikorn.apache.org/parentqueue"
"""Annotation: What a `tag` placement rule reads as `namespace.parentqueue`."""

# Applications, queues and users
APP_ID = "yunikorn.apache.org/app-id"
"""Pod label or annotation: The application id. The label wins."""
SHORT_APP_ID = "applicationId"
"""Pod label: The application id, if the key above gives none."""
SPARK_APP_ID = "spark-app-selector"
"""Pod label: The application id, if neither key above gives one. Spark sets it."""
QUEUE = "yunikorn.apache.org/queue"
"""Pod label or annotation: The queue that the pod asks for. The label wins."""
SHORT_QUEUE = "queue"
"""Pod label: The queue that the pod asks for, if the key above names none."""
USER_INFO = "yunikorn.apache.org/user.info"
"""Pod or template annotation: Whom the pod runs as, such as `{"user": "ann", "groups": ["ml"]}`.
The webhook writes it."""
USERNAME = "yunikorn.apache.org/username"
"""Pod label: The user of a pod that has no `user.info`."""
ALLOW_PREEMPTION = "yunikorn.apache.org/allow-preemption"
"""Pod or PriorityClass annotation: `false` makes the pod the last choice of victim. The pod's own
value wins."""

# Gangs
TASK_GROUPS = "yunikorn.apache.org/task-groups"
"""Pod annotation: The gang's task groups, as a JSON list. The first member must carry it, and all
may."""
TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name"
"""Pod annotation: The task group that this member belongs to."""
GANG_OPTIONS = "yunikorn.apache.org/schedulingPolicyParameters"
"""Pod annotation: `placeholderTimeoutInSeconds=900` and `gangSchedulingStyle=Soft` (or `Hard`),
separated by spaces. Those are the defaults, which a bad value also means."""
DISRUPTION = "corral/disruption"
"""Pod, Job or PodGroup annotation: `all` has the gang preempted whole, and `single` member by
member. The default is `single` for task groups and `all` for other gangs."""
TOPOLOGY_REQUIRED = "corral/topology-required"
"""Pod, Job or PodGroup annotation: A node label. All members must run on nodes that share one value
of it."""
TOPOLOGY_PREFERRED = "corral/topology-preferred"
"""Pod, Job or PodGroup annotation: A node label. Members run on nodes that share one value of it,
if they can."""
KUEUE_REQUIRED = "kueue.x-k8s.io/podset-required-topology"
"""Pod annotation: Like `corral/topology-required`, for this pod's pod set alone."""
KUEUE_PREFERRED = "kueue.x-k8s.io/podset-preferred-topology"
"""Pod annotation: Like `corral/topology-preferred`, for this pod's pod set alone."""
KUEUE_POD_SET_GROUP = "kueue.x-k8s.io/podset-group-name"
"""Pod annotation: Members with the same value are one pod set."""
GANG = "corral/gang"
"""Job or pod template annotation: `true` makes the Job's pods a gang."""
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
"""Pod label: The name of the pod's scheduler-plugins PodGroup."""
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
"""Pod annotation: The name of the pod's Volcano PodGroup."""
VOLCANO_QUEUE = "volcano.sh/queue-name"
"""Pod label or annotation: The queue that the pod asks for, if it has none of YuniKorn's queue
keys."""
VOLCANO_SCHEDULING_QUEUE = "scheduling.volcano.sh/queue-name"
"""Pod annotation: The queue that the pod asks for, if the key above names none either."""
VOLCANO_TASK = "volcano.sh/task-spec"
"""Pod annotation: The task that the pod counts under in its PodGroup's `minTaskMember`."""

# Written by Corral
BOUND_QUEUE = "corral/queue"
"""Pod annotation: The queue that the pod is charged to. Written with the Binding."""
BOUND_APPLICATION = "corral/application"
"""Pod annotation: The pod's application. Written with the Binding."""
BOUND_USER = "corral/user"
"""Pod annotation: The user and groups that the pod is charged to. Written with the Binding."""
BOUND_SUBMITTED = "corral/submitted"
"""Pod annotation: When the application was submitted. Written with the Binding."""
PLACEHOLDER = "internal.yunikorn.apache.org/placeholder"
"""Pod annotation: `true` marks a placeholder."""
PUBLIC_PLACEHOLDER = "yunikorn.apache.org/placeholder"
"""Pod annotation: Another mark of a placeholder, which Corral only reads."""
SHORT_PLACEHOLDER = "placeholder"
"""Pod label: Another mark of a placeholder, which counts only without those two."""
GANG_START = "corral/gang-start"
"""Pod annotation: Which members took part in the gang's start, and its deadline. Written with the
Binding."""
GANG_DEADLINE = "corral/gang-deadline"
"""Pod annotation: When the gang times out. It is on one waiting member."""
GANG_OF = "corral/gang-of"
"""Pod annotation: The gang that a placeholder belongs to."""
PREEMPTIONS = "corral/preemptions"
"""Pod annotation: How many rounds of evictions this pod has caused."""
VOLUME_ATTEMPTS = "corral/volume-attempts"
"""Pod annotation: How often the wait for the pod's volumes has timed out."""
VOLUME_DEADLINE = "corral/volume-deadline"
"""Pod annotation: When the present wait for the pod's volumes times out."""
VOLUME_NODES = "corral/volume-nodes"
"""Pod annotation: The last 32 nodes on which the pod waited for its volumes."""
OUR_SELECTED_NODE = "corral/selected-node"
"""Claim annotation: A copy of the `selected-node` that Corral set, to tell it from another
scheduler's."""

# Defined by Kubernetes
MIRROR = "kubernetes.io/config.mirror"
"""Pod annotation: Marks a kubelet's static pod, which is never changed or evicted."""
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
"""Claim or volume annotation: Outranks `storageClassName`."""
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
"""Claim annotation: A claim counts as bound only once it has this."""
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
"""Volume annotation: Set with the `claimRef` of a volume that Corral matched."""
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
"""StorageClass annotation: Gives the class of a new claim in `corral plan`."""
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
"""CSINode annotation: The in-tree plugins whose disks count under a CSI driver."""
SELECTED_NODE = "volume.kubernetes.io/selected-node"
"""Claim annotation: The node to provision the volume for. Corral sets it."""
