package digitalocean

import (
	"slices"
	"strings"
	"testing"

	"github.com/digitalocean/godo"

	"clusterctl/tests/integration/fakecloud/fakedo"
)

func TestARecordThatPointsElsewhereIsPutRightButNeverDeleted(t *testing.T) {
	a := newAccount(t, "ha")
	a.apply()
	addresses := func() []godo.DomainRecord {
		all := fakedo.Must(a.Client().Domains.Records(t.Context(), "example.com", nil))(t)
		return slices.DeleteFunc(all, func(r godo.DomainRecord) bool { return r.Type != "A" })
	}
	ours := addresses()[0]
	repoint := func() {
		fakedo.Must(a.Client().Domains.EditRecord(t.Context(), "example.com", ours.ID, &godo.DomainRecordEditRequest{Type: "A", Name: ours.Name, Data: "192.0.2.1", TTL: ours.TTL}))(t)
	}
	repoint()
	a.apply()
	if now := addresses(); len(now) != 1 || now[0].Data != ours.Data {
		t.Errorf("after an apply: %v", now)
	}
	repoint()
	a.Run("delete", "cluster", "--yes")
	if now := addresses(); len(now) != 1 || now[0].Data != "192.0.2.1" {
		t.Errorf("after the delete: %v", now)
	}
}

func TestDeleteDataLeavesVolumesThatWereOnlyMountedOrAreShared(t *testing.T) {
	a := newAccount(t, "minimal")
	a.apply()
	// A tag is clusterctl:NAME:ID:WHAT.
	tag := "k8s:" + strings.Split(fakedo.Must(a.Client().Tags.List(t.Context(), nil))(t)[0].Name, ":")[2]
	const driver = "Created by DigitalOcean CSI driver"
	for _, v := range []godo.VolumeCreateRequest{
		{Name: "claimed", Description: driver, Tags: []string{tag}},
		{Name: "mounted", Tags: []string{tag}},
		{Name: "shared", Description: driver, Tags: []string{tag, "k8s:another"}},
	} {
		v.Region, v.SizeGigaBytes = fakedo.Region, 5
		fakedo.Must(a.Client().Storage.CreateVolume(t.Context(), &v))(t)
	}
	a.Run("delete", "cluster", "--delete-data", "--yes")
	var left []string
	for _, v := range fakedo.Must(a.Client().Storage.ListVolumes(t.Context(), &godo.ListVolumeParams{}))(t) {
		left = append(left, v.Name)
	}
	if slices.Sort(left); !slices.Equal(left, []string{"mounted", "shared"}) {
		t.Errorf("%v are left", left)
	}
}

func TestASharedSSHKeyGoesWithItsLastUser(t *testing.T) {
	a := newAccount(t, "ha")
	a.apply()
	a.Run(append(a.update("name: dev.", "name: next."), "--name", "next.example.com", "--yes", "--cloudonly")...)
	keys := func() int { return len(fakedo.Must(a.Client().Keys.List(t.Context(), nil))(t)) }
	a.Run("delete", "cluster", "--yes")
	if keys() != 1 {
		t.Fatal("the key went with its first user")
	}
	a.Run("update", "cluster", "--name", "next.example.com", "--yes", "--cloudonly")
	a.PlanIsEmpty("--name", "next.example.com")
	a.Run("delete", "cluster", "--name", "next.example.com", "--yes")
	if keys() != 0 {
		t.Error("the key outlived its last user")
	}
}
