"""The names that users write on their objects. YuniKorn's spelling is ours too."""

SYSTEM_NAMESPACE = "corral"

# Later ones win, key by key.
SETTINGS_CONFIGMAPS = ("yunikorn-defaults", "yunikorn-configs", "corral-config")

# On namespaces.
ENABLED = "corral/enabled"
NODE_SELECTOR = "corral/node-selector"
TOLERATIONS = "corral/tolerations"
NAMESPACE_QUOTA = "yunikorn.apache.org/namespace.quota"
NAMESPACE_GUARANTEED = "yunikorn.apache.org/namespace.guaranteed"
NAMESPACE_MAX_CPU = "yunikorn.apache.org/namespace.max.cpu"
NAMESPACE_MAX_MEMORY = "yunikorn.apache.org/namespace.max.memory"
NAMESPACE_MAX_APPS = "yunikorn.apache.org/namespace.maxApps"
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

# On pods, written with the Binding: the books that a restart reads back.
BOUND_QUEUE = "corral/queue"
BOUND_APPLICATION = "corral/application"
BOUND_USER = "corral/user"
BOUND_SUBMITTED = "corral/submitted"
