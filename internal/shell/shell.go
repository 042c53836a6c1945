// Package shell puts text into POSIX shell scripts.
package shell

import "strings"

// Quote makes text one word.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
