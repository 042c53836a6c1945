// Package bench measures clusterctl beside kubeadm and against kops' stated figures. make bench prints the table.
package bench
