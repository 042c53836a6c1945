package operation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"clusterctl/internal/files"
	"clusterctl/internal/node"
	"clusterctl/internal/state"
	"clusterctl/internal/version"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/cloudup"
)

// SavedPlan is a reviewed plan, as a file. It holds no secret.
type SavedPlan struct {
	state.Format
	Program string `json:"program"`
	// Record is the cluster's when the plan was made.
	Record   state.Record  `json:"record"`
	Cluster  *apis.Cluster `json:"cluster"`
	Pins     apis.Pins     `json:"pins"`
	FromFile bool          `json:"fromFile"`
	// Digests has one entry for each thing that the plan does.
	Digests map[string]string `json:"digests"`
	Report  *cloudup.Report   `json:"plan"`
}

// Save writes the plan to a file.
func (p *Planned) Save(path string) error {
	saved := SavedPlan{Program: version.Version, Record: p.record, Cluster: p.Cluster, Pins: p.pins, FromFile: p.FromFile, Digests: p.digests(), Report: p.Report}
	data, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return err
	}
	return files.Replace(path, bytes.NewReader(append(data, '\n')), 0o644)
}

// ReadSavedPlan reads what Save wrote.
func ReadSavedPlan(path string) (*SavedPlan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var saved SavedPlan
	if err := json.Unmarshal(data, &saved); err != nil || saved.Cluster == nil || saved.Digests == nil {
		return nil, errors.Join(fmt.Errorf("%s is not a plan that this clusterctl can read; make one with update cluster --save-plan", path), err)
	}
	if saved.Program != version.Version {
		return nil, fmt.Errorf("%s was saved by clusterctl %s, and this is %s; plan again", path, saved.Program, version.Version)
	}
	return &saved, apis.Validate(saved.Cluster)
}

// digests leaves out machines' ids, so that an autoscaler's churn does not spoil a saved plan.
func (p *Planned) digests() map[string]string {
	digests := map[string]string{}
	for _, change := range p.Report.Changes {
		data, _ := node.Encode(change)
		if p.id != p.record.ID {
			data = bytes.ReplaceAll(data, []byte(p.id), []byte(cloudup.UnassignedID))
			// Its hashes may cover the id that a new cluster is yet to get. They follow from the spec and the pins, which are compared too.
			if change.Kind == kindTarget {
				data = nil
			}
		}
		digests[fmt.Sprintf("%s %s", change.Action, change.Key)] += node.Hash(data)
	}
	for _, roll := range p.Report.Rolls {
		digests[fmt.Sprintf("roll group %s (%s)", roll.InstanceGroup, roll.How)] = rollDigest
	}
	return digests
}

const rollDigest = "roll"

// matches refuses a plan that is not the one that was reviewed.
func (saved *SavedPlan) matches(p *Planned) error {
	const remedy = "; plan again, and review the new plan"
	if saved.Record != p.record {
		return errors.New("the saved plan is stale: someone has stored or applied a spec since it was made" + remedy)
	}
	if !sameJSON(saved.Cluster, p.Cluster) || movesPins(saved.Pins, p.pins) {
		return errors.New("the saved plan is stale: the spec, a secret's content or the program is not the one that was planned" + remedy)
	}
	now := p.digests()
	var moved []string
	for what, digest := range now {
		if saved.Digests[what] != digest {
			moved = append(moved, what)
		}
	}
	for what, digest := range saved.Digests {
		// Machines that needed a roll may all have been scaled away.
		if now[what] == "" && digest != rollDigest {
			moved = append(moved, what)
		}
	}
	if len(moved) > 0 {
		return fmt.Errorf("the saved plan is stale: the cloud has changed since it was made (%s, %d in all)%s", slices.Min(moved), len(moved), remedy)
	}
	return nil
}
