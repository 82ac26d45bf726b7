# Keep nothing else here: whoever may create pods can read the namespace's Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: batch
  labels: {pod-security.kubernetes.io/enforce: baseline}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: candor, namespace: batch}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, list, watch]}
  # For `why` to quote Kubernetes' warnings, and to try again as soon as a quota has room.
  - {apiGroups: [""], resources: [events, resourcequotas], verbs: [list, watch]}
  # For the pull secrets of projects that have `registries`. Leave it out if none has.
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: candor, namespace: batch}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: candor}
subjects: [{kind: ServiceAccount, name: candor, namespace: candor}]
