apiVersion: v1
kind: ServiceAccount
metadata: {name: aws-cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "clusterctl:aws-cloud-controller-manager"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch, update, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [patch, update]}
  - {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cloud-controller-manager], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "clusterctl:aws-cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "clusterctl:aws-cloud-controller-manager"}
subjects:
  - {kind: ServiceAccount, name: aws-cloud-controller-manager, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "clusterctl:aws-cloud-controller-manager", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects:
  - {kind: ServiceAccount, name: aws-cloud-controller-manager, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: aws-cloud-controller-manager
  namespace: kube-system
  labels: {k8s-app: aws-cloud-controller-manager}
spec:
  selector:
    matchLabels: {k8s-app: aws-cloud-controller-manager}
  template:
    metadata:
      labels: {k8s-app: aws-cloud-controller-manager}
    spec:
      serviceAccountName: aws-cloud-controller-manager
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - operator: Exists
      containers:
        - name: aws-cloud-controller-manager
          image: {{ json (image .image) }}
          args: {{ json .args }}
          env: {{ json .env }}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
