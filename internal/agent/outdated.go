package agent

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"clusterctl/internal/node"
	"clusterctl/pkg/assets"
)

// Kubelet stops no pod until it has reached the API once, and starts no static pod while an older one of that name
// stands. So after a reboot, a machine whose API server cannot serve could neither repair nor restore its etcd.
// In that state the agent ends outdated pods itself, and restarts kubelet so that it forgets them.

// stopPatience is longer than any static pod's grace period.
const stopPatience = 45 * time.Second

// podWatch follows one static pod.
type podWatch struct {
	// outdatedSince is when a process was first seen whose manifest has changed or gone.
	outdatedSince time.Time
	// askedToStop is when that process was sent SIGTERM.
	askedToStop time.Time
}

// signal returns what to send to the pod's process, or 0. offline says that kubelet may not have reached the API.
func (w *podWatch) signal(now time.Time, outdated, offline bool) syscall.Signal {
	if !outdated {
		*w = podWatch{}
		return 0
	}
	if w.outdatedSince.IsZero() {
		w.outdatedSince = now
	}
	switch asked := !w.askedToStop.IsZero(); {
	case !asked && (offline || now.Sub(w.outdatedSince) > stopPatience):
		w.askedToStop = now
		return syscall.SIGTERM
	case asked && now.Sub(w.askedToStop) > stopPatience:
		return syscall.SIGKILL
	}
	return 0
}

var staticPods = [...]string{assets.Etcd, assets.APIServer, assets.ControllerManager, assets.Scheduler}

// clearOutdatedPods does what a kubelet that has not reached the API leaves undone.
func (c *controlPlane) clearOutdatedPods(ctx context.Context) error {
	if c.apiSeen.IsZero() && probe(ctx, kubernetesPods[0].healthURL) == nil {
		c.apiSeen = time.Now()
	}
	m, blocked := &c.memory, false
	for i, name := range staticPods {
		// The process is read first, so that it is never newer than the manifest.
		process, running := node.Process(name)
		manifest, err := os.ReadFile(manifestFile(name))
		if err != nil && !os.IsNotExist(err) {
			return err
		}
		wanted, offline := node.StampIn(string(manifest)), !c.apiSeen.After(m.KubeletStarted)
		if signal := c.podWatches[i].signal(time.Now(), running != "" && running != wanted, offline); signal != 0 {
			c.log.Info("stopping a pod that kubelet leaves running", "pod", name, "signal", signal)
			c.apiSeen = m.KubeletStarted
			if pid, err := strconv.Atoi(filepath.Base(process)); err == nil {
				_ = syscall.Kill(pid, signal) // It may just have ended.
			}
		}
		switch {
		case wanted == "":
		case running == wanted || m.StaticPods[name] == "":
			m.StaticPods[name] = wanted
		case running == "" && m.StaticPods[name] != wanted:
			blocked = blocked || offline
		}
	}
	if !blocked {
		return nil
	}
	c.log.Info("restarting kubelet, which holds a static pod back for its predecessor")
	m.KubeletStarted = time.Now()
	if err := systemctl(ctx, "restart", node.KubeletUnit); err != nil {
		return err
	}
	clear(m.StaticPods)
	return nil
}
