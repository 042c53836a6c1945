package operation

import (
	"fmt"
	"strings"
	"testing"

	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
	"clusterctl/pkg/model"
)

func TestNoRollTakesNoWorkerAway(t *testing.T) {
	stays := cloudup.Machine{Name: "a", Group: "nodes", Role: apis.RoleNode}
	for want, other := range map[string]cloudup.Machine{
		"<nil>":                        {Name: "b", Group: "nodes", Role: apis.RoleNode, Detached: true},
		"some machines of group nodes": {Name: "b", Group: "nodes", Role: apis.RoleNode},
		"host would go":                {Name: "host", Group: "nodes", Role: apis.RoleNode, Leaving: true},
		"c would go":                   {Name: "c", Group: "removed", Role: apis.RoleNode},
	} {
		p := &Planned{model: &model.Model{Groups: []*model.Group{{Name: "nodes", MaxSize: 1}}}, machines: []cloudup.Machine{stays, other}}
		if got := fmt.Sprint(p.checkNoneGoes()); !strings.Contains(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}
