package apis

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

func (v *validator) etcd() {
	etcd := v.spec.Etcd
	if version := "v" + strings.TrimPrefix(etcd.Version, "v"); etcd.Version != "" && (semver.Canonical(version) != version || semver.Major(version) != "v3" || semver.Compare(version, "v3.5.11") < 0) {
		v.fail("spec.etcd.version", "%q is not an etcd version that we run; write a full version from 3.5.11 on, or leave it out", etcd.Version)
	}
	v.image("spec.etcd.image", etcd.Image)
	v.volume("spec.etcd.volume", etcd.Volume)
	v.resources("spec.etcd", etcd.Resources)
	v.quantity("spec.etcd.quota", etcd.Quota)
	v.between("spec.etcd.metricsPort", etcd.MetricsPort, 1, 65535)
	if taken := []int{22, 2379, 2380, 3988, 6443, 7443, 10248, 10249, 10250, 10256, 10257, 10259}; slices.Contains(taken, etcd.MetricsPort) {
		v.fail("spec.etcd.metricsPort", "a control-plane machine already listens on %d; choose another port, or leave it out for 2381", etcd.MetricsPort)
	}
	v.atLeast("spec.etcd.defragInterval", etcd.DefragInterval, time.Second)
	v.atLeast("spec.etcd.backups.interval", etcd.Backups.Interval, time.Second)
}
