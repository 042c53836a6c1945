package node

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
)

// Stamp fills in a manifest's stamp, which follows from its text.
func Stamp(manifest string) (stamped, stamp string) {
	stamp = "s" + Hash([]byte(manifest))[:16]
	return strings.ReplaceAll(manifest, StampPlaceholder, stamp), stamp
}

// StampIn returns the stamp of a manifest that Stamp has filled in, or "".
func StampIn(manifest string) string {
	_, rest, _ := strings.Cut(manifest, "name: "+StampVariable+"\n")
	line, _, _ := strings.Cut(rest, "\n")
	return strings.TrimPrefix(strings.TrimSpace(line), "value: ")
}

// Running returns the stamp of the static pod that runs the named program on this machine, or "".
// It reads the process table, so it works while kubelet and the API do not.
func Running(program string) string {
	_, stamp := Process(program)
	return stamp
}

// Process is Running, with the process's folder in /proc, which a restart changes.
func Process(program string) (folder, stamp string) {
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range commands {
		command, _ := os.ReadFile(file)
		if first, _, _ := bytes.Cut(command, []byte{0}); filepath.Base(string(first)) != program {
			continue
		}
		environment, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "environ"))
		for variable := range bytes.SplitSeq(environment, []byte{0}) {
			if stamp, found := bytes.CutPrefix(variable, []byte(StampVariable+"=")); found {
				return filepath.Dir(file), string(stamp)
			}
		}
	}
	return "", ""
}
