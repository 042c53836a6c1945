package gce

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"clusterctl/tests/integration/fakecloud/fakegce"
)

func TestARecordThatPointsAtASuccessorOutlivesTheCluster(t *testing.T) {
	c := built(t, "ha")
	const record = "dns/v1/projects/test/managedZones/example/rrsets/api.ha.example.com./A"
	c.Do(t, http.MethodPatch, record, `{"name": "api.ha.example.com.", "type": "A", "ttl": 60, "rrdatas": ["192.0.2.1"]}`)
	define(t, c.World, "ha").delete()
	same(t, "its addresses", "[192.0.2.1]", fmt.Sprint(c.Do(t, http.MethodGet, record, "")["rrdatas"]))
}

func TestADeleteLeavesOtherPeoplesRulesAndAnEarlierNamesakesDisks(t *testing.T) {
	c := built(t, "minimal")
	prefix := strings.TrimSuffix(path.Base(c.id("networks", "")), "-network")
	ours := "a" + strings.Repeat("1", 31) + "-hc"
	for _, name := range []string{"k8s-by-hand", ours} {
		c.Do(t, http.MethodPost, "projects/test/global/firewalls", fmt.Sprintf(
			`{"name": %q, "network": %q, "targetTags": ["%s-nodes"], "sourceRanges": ["192.0.2.0/24"], "allowed": [{"IPProtocol": "tcp"}]}`, name, c.id("networks", ""), prefix))
	}
	for name, id := range map[string]string{"pvc-ours": clusterID, "pvc-earlier": "fedcba9876543210"} {
		c.Do(t, http.MethodPost, "projects/test/zones/us-central1-a/disks", fmt.Sprintf(
			`{"name": %q, "type": "projects/test/zones/us-central1-a/diskTypes/pd-ssd", "labels": {"clusterctl-workload": %q}}`, name, id))
	}
	var doomed []string
	for _, change := range c.deletePlan().Changes {
		if strings.HasPrefix(change.Kind, "workload_") {
			doomed = append(doomed, path.Base(change.Name))
		}
	}
	slices.Sort(doomed)
	same(t, "the leftovers", []string{strings.TrimSuffix(ours, "-hc"), ours, "pvc-ours"}, doomed)
}

func TestOnlyAnOutageInTheClustersRegionStopsAPlan(t *testing.T) {
	c := built(t, "minimal")
	for _, asWarning := range []bool{false, true} {
		c.SetOutage(fakegce.Outage{Zone: "europe-west1-b", AsWarning: asWarning})
		same(t, "changes", 0, len(c.plan().Changes))
		c.SetOutage(fakegce.Outage{Zone: "us-central1-a", AsWarning: asWarning})
		if _, err := c.Machines(c.ctx); err == nil || !strings.Contains(err.Error(), "cannot reach zones/us-central1-a") {
			t.Errorf("as a warning: %t: got %v", asWarning, err)
		}
	}
}
