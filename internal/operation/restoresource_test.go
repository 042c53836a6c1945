package operation

import (
	"testing"

	"clusterctl/internal/etcd/backup"
)

func TestLatestIsTheBackupWithTheNewestData(t *testing.T) {
	of := func(reason string, revision int64) Backup {
		return Backup{Reason: reason, Contents: backup.Contents{Revision: revision}}
	}
	for name, c := range map[string]struct {
		backups []Backup
		want    int
	}{
		"a survivor that is ahead":      {[]Backup{of(backup.Scheduled, 50), of(backup.Manual, 60)}, 1},
		"a survivor that fell behind":   {[]Backup{of(backup.Scheduled, 50), of(backup.Manual, 40), of(backup.Manual, 45)}, 0},
		"an interrupted restore":        {[]Backup{of(backup.Manual, 50), of(backup.BeforeRestore, 70), of(backup.Imported, 90)}, 0},
		"a restore to a lower revision": {[]Backup{of(backup.Manual, 50), of(backup.Restored, 20), of(backup.Manual, 21)}, 2},
		"another tool's":                {[]Backup{of(backup.Scheduled, 50), of("", 0)}, 1},
	} {
		if got, want := latest(c.backups), c.backups[c.want]; got.Reason != want.Reason || got.Revision != want.Revision {
			t.Errorf("%s: got %s at %d, want %s at %d", name, got.Reason, got.Revision, want.Reason, want.Revision)
		}
	}
}
