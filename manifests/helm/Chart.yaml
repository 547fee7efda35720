apiVersion: v2
name: corral
description: A Kubernetes batch scheduler and admission webhook that replaces Apache YuniKorn
type: application
version: 0.1.0
appVersion: 0.1.0
# The webhook is narrowed by matchConditions, which are stable from 1.30. Device claims need 1.34.
kubeVersion: ">=1.30.0-0"
