# What kubetide may do in a cluster, granted to the group "kubetide". RBAC cannot limit a patch to some fields, so
# apply admission-policy.yaml with it. See docs/aws.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetide-scaling
rules:
  # For the annotations that exclude a namespace.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list]}
  # The objects themselves and not /scale, since the count and its baseline label must change in one write.
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, patch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get, list, patch]}
  - {apiGroups: [keda.sh], resources: [scaledobjects], verbs: [get, list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetide-scaling
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetide-scaling}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: kubetide}
---
# To see pods that are still terminating, and why one does not start. Without it, kubetide goes by each workload's own
# status. A pod's spec shows the values of its environment variables, as a Deployment's does.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetide-readiness
rules:
  # Only an event says why the pod of a StatefulSet was refused.
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  # To warn before a glob stops an admission webhook.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetide-readiness
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetide-readiness}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: kubetide}
---
# Only a TaintSchedule for nodes and `kubetide taint nodes --cluster` need the rest. Leave it out if you use neither.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubetide-node-taints
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  # To say which pods a NoExecute taint would evict.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubetide-node-taints
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubetide-node-taints}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: kubetide}
