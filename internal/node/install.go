package node

import (
	"io"
	"os"
	"path"
	"path/filepath"

	"clusterctl/internal/files"
	"clusterctl/internal/tgz"
	"clusterctl/pkg/assets"
)

// A machine's image may come with some of its downloads in place.
const (
	// PreinstalledFile lists the SHA-256 of each download whose programs are in place. The first boot uses it up.
	PreinstalledFile = StateDir + "/preinstalled"
	// ArchiveLabel holds, on a container image that was imported beforehand, the SHA-256 of its archive.
	ArchiveLabel = "clusterctl/archive"
)

// ImportArguments returns what ctr needs to import an archive. It pins the images: with no registry, one that kubelet collects cannot come back.
func ImportArguments(socket, archive string, labels ...string) []string {
	args := []string{"--address", socket, "--namespace", "k8s.io", "images", "import", "--local"}
	for _, label := range append(labels, "io.cri-containerd.pinned=pinned") {
		args = append(args, "--label", label)
	}
	return append(args, archive)
}

// InstallPrograms puts the programs of a download, which lies at source, where they belong on the system at root.
func InstallPrograms(root string, f assets.File, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	switch f.Kind {
	case assets.Program:
		return files.Replace(filepath.Join(root, BinDir, f.Name), file, 0o755)
	case assets.Programs:
		return unpackPrograms(file, filepath.Join(root, BinDir))
	case assets.CNIPlugins:
		return unpackPrograms(file, filepath.Join(root, CNIBinDir))
	}
	return nil
}

func unpackPrograms(archive io.Reader, dir string) error {
	return tgz.Unpack(archive, 0o755, func(name string, executable bool) string {
		if !executable {
			return ""
		}
		return filepath.Join(dir, path.Base(name))
	})
}
