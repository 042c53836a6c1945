apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: pd.csi.storage.gke.io}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: pd-balanced
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: pd.csi.storage.gke.io
parameters: {type: pd-balanced}
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gce-pd-csi-controller, namespace: kube-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gce-pd-csi-node, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "clusterctl:gce-pd-csi-controller"}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumeclaims/status], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments, volumeattachments/status], verbs: [get, list, watch, update, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "clusterctl:gce-pd-csi-node"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "clusterctl:gce-pd-csi-controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "clusterctl:gce-pd-csi-controller"}
subjects: [{kind: ServiceAccount, name: gce-pd-csi-controller, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "clusterctl:gce-pd-csi-node"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "clusterctl:gce-pd-csi-node"}
subjects: [{kind: ServiceAccount, name: gce-pd-csi-node, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "clusterctl:gce-pd-csi-controller", namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "clusterctl:gce-pd-csi-controller", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "clusterctl:gce-pd-csi-controller"}
subjects: [{kind: ServiceAccount, name: gce-pd-csi-controller, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gce-pd-csi-controller, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: gce-pd-csi-controller}}
  template:
    metadata: {labels: {k8s-app: gce-pd-csi-controller}}
    spec:
      serviceAccountName: gce-pd-csi-controller
      priorityClassName: system-cluster-critical
      hostNetwork: true
      dnsPolicy: Default
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      volumes: [{name: socket, emptyDir: {}}]
      containers:
        - name: driver
          image: {{ json (image .image) }}
          args: {{ json .args }}
          env: {{ json .env }}
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: provisioner
          image: {{ json (image "registry.k8s.io/sig-storage/csi-provisioner:v5.2.0") }}
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=250s, --default-fstype=ext4, --extra-create-metadata]
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: attacher
          image: {{ json (image "registry.k8s.io/sig-storage/csi-attacher:v4.8.1") }}
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=250s, --default-fstype=ext4]
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: resizer
          image: {{ json (image "registry.k8s.io/sig-storage/csi-resizer:v1.13.2") }}
          args: [--csi-address=/csi/csi.sock, --leader-election, --handle-volume-inuse-error=false]
          volumeMounts: [{name: socket, mountPath: /csi}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gce-pd-csi-node, namespace: kube-system}
spec:
  selector: {matchLabels: {k8s-app: gce-pd-csi-node}}
  template:
    metadata: {labels: {k8s-app: gce-pd-csi-node}}
    spec:
      serviceAccountName: gce-pd-csi-node
      priorityClassName: system-node-critical
      hostNetwork: true
      dnsPolicy: Default
      tolerations: [{operator: Exists}]
      volumes:
        - {name: socket, hostPath: {path: /var/lib/kubelet/plugins/pd.csi.storage.gke.io, type: DirectoryOrCreate}}
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
        - {name: dev, hostPath: {path: /dev}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: etc-udev, hostPath: {path: /etc/udev}}
        - {name: lib-udev, hostPath: {path: /lib/udev}}
        - {name: run-udev, hostPath: {path: /run/udev}}
      containers:
        - name: driver
          image: {{ json (image .image) }}
          args: ["--endpoint=unix:/csi/csi.sock", --run-controller-service=false, "--node-name=$(NODE)"]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: dev, mountPath: /dev}
            - {name: sys, mountPath: /sys}
            - {name: etc-udev, mountPath: /etc/udev}
            - {name: lib-udev, mountPath: /lib/udev}
            - {name: run-udev, mountPath: /run/udev}
        - name: registrar
          image: {{ json (image "registry.k8s.io/sig-storage/csi-node-driver-registrar:v2.13.0") }}
          args: [--csi-address=/csi/csi.sock, --kubelet-registration-path=/var/lib/kubelet/plugins/pd.csi.storage.gke.io/csi.sock]
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registry, mountPath: /registration}]
