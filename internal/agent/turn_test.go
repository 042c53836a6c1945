package agent

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"clusterctl/internal/join"
	"clusterctl/internal/node"
)

func TestAMachineMovesOnlyOnANewTurn(t *testing.T) {
	a := &agent{log: slog.New(slog.DiscardHandler)}
	for _, c := range []struct {
		why    string
		orders join.Orders
		want   string
	}{
		{"a new machine takes the launch revision", join.Orders{Launch: "first"}, "first"},
		{"a changed store is no turn", join.Orders{Launch: "second"}, "first"},
		{"a turn moves it", join.Orders{Turn: &node.Turn{Revision: "second", Attempt: 7, Timeout: time.Minute}}, "second"},
		{"a stale control plane does not move it back", join.Orders{Turn: &node.Turn{Revision: "first", Attempt: 3}}, "second"},
	} {
		if a.takeOrders(orders{Orders: c.orders}); a.memory.Revision != c.want {
			t.Errorf("%s: it is on %s", c.why, a.memory.Revision)
		}
	}
}

func TestTheWaitForANewKubeletOutlivesTheAgent(t *testing.T) {
	type look struct {
		after   time.Duration
		etcd    string
		healthy bool
	}
	for why, looks := range map[string][]look{
		"etcd is restarted": {{0, "old", false}, {time.Second, "old", false}, {2 * time.Second, "old", false}, {3 * time.Second, "new", false}, {4 * time.Second, "new", true}},
		"etcd is kept":      {{0, "old", false}, {takeoverLimit / 2, "old", false}, {takeoverLimit, "old", false}, {takeoverLimit, "old", true}},
	} {
		saved, _ := node.Encode(memory{Takeover: &takeover{Etcd: "old"}})
		start := time.Now()
		for i, l := range looks {
			var restarted memory
			if err := json.Unmarshal(saved, &restarted); err != nil {
				t.Fatal(err)
			}
			if problem := restarted.awaitTakeover(start.Add(l.after), func() string { return l.etcd }); (problem == nil) != l.healthy {
				t.Errorf("%s, look %d: got %v", why, i, problem)
			}
			saved, _ = node.Encode(restarted)
		}
	}
}

func TestNewerDataIsNeverGivenToAnOlderProgram(t *testing.T) {
	at := func(kubernetes, etcd string) *node.Revision {
		return &node.Revision{KubernetesVersion: kubernetes, Etcd: &node.Etcd{Version: etcd}}
	}
	old := at("1.33.4", "3.5.31")
	for _, c := range []struct {
		failing      *node.Revision
		served, want bool
	}{
		{at("1.33.4", "3.6.12"), false, false},
		{at("1.34.3", "3.5.31"), true, false},
		{at("1.34.3", "3.5.31"), false, true},
		{at("1.33.5", "3.5.31"), true, true},
	} {
		if got := mayGoBack(c.failing, old, c.served); got != c.want {
			t.Errorf("from %s with etcd %s, served %t: got %t", c.failing.KubernetesVersion, c.failing.Etcd.Version, c.served, got)
		}
	}
}

func TestRelabellingKeepsWhatOthersSet(t *testing.T) {
	var n, want corev1.Node
	n.Labels, n.Spec.Taints = map[string]string{"old": "1", "theirs": "1"}, []corev1.Taint{parseTaint("old:NoSchedule"), parseTaint("theirs:NoExecute"), parseTaint("kept=1:NoSchedule")}
	want.Labels, want.Spec.Taints = map[string]string{"new": "1", "theirs": "1"}, []corev1.Taint{parseTaint("theirs:NoExecute"), parseTaint("kept=2:NoSchedule")}
	relabel(&n,
		&node.Revision{Labels: map[string]string{"old": "1"}, Taints: []string{"old:NoSchedule", "kept=1:NoSchedule"}},
		&node.Revision{Labels: map[string]string{"new": "1"}, Taints: []string{"kept=2:NoSchedule"}})
	if diff := cmp.Diff(want, n); diff != "" {
		t.Error(diff)
	}
}
