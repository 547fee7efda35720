"""The names that users write on their objects. YuniKorn's spelling is ours too."""

SYSTEM_NAMESPACE = "corral"

# Later ones win, key by key.
SETTINGS_CONFIGMAPS = ("yunikorn-defaults", "yunikorn-configs", "corral-config")
STATE_CONFIGMAP = "corral-state"
CERTIFICATES_SECRET = "corral-webhook-certs"
LEASE = "corral-scheduler"

# On namespaces.
ENABLED = "corral/enabled"
NODE_SELECTOR = "corral/node-selector"
TOLERATIONS = "corral/tolerations"
NAMESPACE_QUOTA = "yunikorn.apache.org/namespace.quota"
NAMESPACE_GUARANTEED = "yunikorn.apache.org/namespace.guaranteed"
NAMESPACE_MAX_CPU = "yunikorn.apache.org/namespace.max.cpu"
NAMESPACE_MAX_MEMORY = "yunikorn.apache.org/namespace.max.memory"
NAMESPACE_MAX_APPS = "yunikorn.apache.org/namespace.maxApps"
ENABLE_YUNIKORN = "yunikorn.apache.org/namespace.enableYuniKorn"
GENERATE_APP_ID = "yunikorn.apache.org/namespace.generateAppId"
PARENT_QUEUE = "yunikorn.apache.org/parentqueue"

# On pods.
APP_ID = "yunikorn.apache.org/app-id"
SHORT_APP_ID = "applicationId"
SPARK_APP_ID = "spark-app-selector"
QUEUE = "yunikorn.apache.org/queue"
SHORT_QUEUE = "queue"
USER_INFO = "yunikorn.apache.org/user.info"
USERNAME = "yunikorn.apache.org/username"
PLACEHOLDER = "internal.yunikorn.apache.org/placeholder"
PUBLIC_PLACEHOLDER = "yunikorn.apache.org/placeholder"
SHORT_PLACEHOLDER = "placeholder"
MIRROR = "kubernetes.io/config.mirror"
TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name"
GANG_OPTIONS = "yunikorn.apache.org/schedulingPolicyParameters"
DISRUPTION = "corral/disruption"
ALLOW_PREEMPTION = "yunikorn.apache.org/allow-preemption"  # Also on a PriorityClass.
TOPOLOGY_REQUIRED = "corral/topology-required"
TOPOLOGY_PREFERRED = "corral/topology-preferred"
KUEUE_REQUIRED = "kueue.x-k8s.io/podset-required-topology"
KUEUE_PREFERRED = "kueue.x-k8s.io/podset-preferred-topology"
KUEUE_POD_SET_GROUP = "kueue.x-k8s.io/podset-group-name"
GANG = "corral/gang"  # Also on a Job.
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_QUEUE = "volcano.sh/queue-name"
VOLCANO_SCHEDULING_QUEUE = "scheduling.volcano.sh/queue-name"
VOLCANO_TASK = "volcano.sh/task-spec"

# On pods, written with the Binding: the books that a restart reads back.
BOUND_QUEUE = "corral/queue"
BOUND_APPLICATION = "corral/application"
BOUND_USER = "corral/user"
BOUND_SUBMITTED = "corral/submitted"

# On gangs' pods and on pods that preempt, so that a restart repeats nothing.
GANG_START = "corral/gang-start"
GANG_DEADLINE = "corral/gang-deadline"
GANG_OF = "corral/gang-of"
PREEMPTIONS = "corral/preemptions"

# On pods that wait for a volume, so that a restart resets neither the count nor the clock.
VOLUME_ATTEMPTS = "corral/volume-attempts"
VOLUME_DEADLINE = "corral/volume-deadline"
VOLUME_NODES = "corral/volume-nodes"

# On claims, volumes, StorageClasses and CSINodes. All but the last are Kubernetes' own.
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"
DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
OUR_SELECTED_NODE = "corral/selected-node"
