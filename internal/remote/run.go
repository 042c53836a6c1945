package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/term"

	"clusterctl/internal/shell"
)

// Script is POSIX shell to run as root, with set -eu.
type Script struct {
	Text string
	// Args are $1 and on.
	Args  []string
	Stdin io.Reader
}

// ExitError is a script's own failure.
type ExitError struct {
	Status int
	Stderr string
}

func (e *ExitError) Error() string { return cmp.Or(e.Stderr, fmt.Sprintf("exit status %d", e.Status)) }

// Exited reports whether err is a script's exit with that status.
func Exited(err error, status int) bool {
	var exit *ExitError
	return errors.As(err, &exit) && exit.Status == status
}

// Output runs a script and returns what it printed.
func (h *Host) Output(ctx context.Context, script Script) ([]byte, error) {
	var output bytes.Buffer
	err := h.Stream(ctx, script, &output)
	return output.Bytes(), err
}

// Stream runs a script, and writes what it prints to stdout.
func (h *Host) Stream(ctx context.Context, script Script, stdout io.Writer) error {
	// sudo drops SSH_CONNECTION, so it is passed by hand.
	words := []string{`env "SSH_CONNECTION=$SSH_CONNECTION" LC_ALL=C sh -euc`, shell.Quote("PATH=$PATH:/usr/sbin:/sbin\n" + script.Text), "clusterctl"}
	for _, arg := range script.Args {
		words = append(words, shell.Quote(arg))
	}
	var stderr bytes.Buffer
	err := h.session(ctx, func(s *ssh.Session) error {
		s.Stdin, s.Stdout, s.Stderr = script.Stdin, stdout, &stderr
		return s.Run(h.asRoot(strings.Join(words, " ")))
	})
	var exit *ssh.ExitError
	if !errors.As(err, &exit) {
		return err
	}
	complaint := strings.TrimSpace(stderr.String())
	// A host that is going down kills its sessions, and one that is starting turns users away.
	if exit.Signal() != "" || exit.ExitStatus() > 128 {
		return UnreachableError{fmt.Errorf("the session on %s was ended (status %d): %s", h.Endpoint(), exit.ExitStatus(), complaint)}
	}
	if h.User != "root" && (strings.Contains(complaint, "sudo: a password") || strings.Contains(complaint, "sudoers") || strings.Contains(complaint, "sudo: command not found")) {
		return fmt.Errorf("user %s needs sudo without a password (%s); grant that, or log in as root", h.User, complaint)
	}
	return &ExitError{Status: exit.ExitStatus(), Stderr: complaint}
}

func (h *Host) asRoot(command string) string {
	if h.User == "root" {
		return command
	}
	return "sudo -n " + command
}

// Shell runs a person's command line as root, or a login shell if it is empty.
func (h *Host) Shell(ctx context.Context, command string, stdin io.Reader, stdout, stderr io.Writer) error {
	return h.session(ctx, func(s *ssh.Session) error {
		s.Stdout, s.Stderr = stdout, stderr
		if stdin != nil {
			// Copied by hand, since the session would wait for a terminal's input to end.
			input, err := s.StdinPipe()
			if err != nil {
				return err
			}
			go func() {
				_, _ = io.Copy(input, stdin) // A command need not read it all.
				input.Close()
			}()
		}
		if command != "" {
			return s.Run(h.asRoot("sh -lc " + shell.Quote(command)))
		}
		if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			restore, err := attachTerminal(s, int(file.Fd()))
			if err != nil {
				return err
			}
			defer restore()
		}
		return s.Run(h.asRoot(`sh -c 'cd; exec "${SHELL:-sh}" -l'`))
	})
}

func attachTerminal(s *ssh.Session, fd int) (restore func(), err error) {
	width, height, err := term.GetSize(fd)
	if err == nil {
		err = s.RequestPty(cmp.Or(os.Getenv("TERM"), "xterm"), height, width, nil)
	}
	if err != nil {
		return nil, err
	}
	before, err := term.MakeRaw(fd)
	return func() { _ = term.Restore(fd, before) }, err
}

func (h *Host) session(ctx context.Context, use func(*ssh.Session) error) error {
	select {
	case h.sessions <- struct{}{}:
		defer func() { <-h.sessions }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	client, err := h.connect(ctx)
	if err != nil {
		return err
	}
	s, err := client.NewSession()
	if err == nil {
		defer s.Close()
		defer context.AfterFunc(ctx, func() { s.Close() })()
		if err = use(s); !errors.As(err, new(*ssh.ExitMissingError)) && !errors.Is(err, io.EOF) && ctx.Err() == nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return UnreachableError{fmt.Errorf("the SSH connection to %s broke: %w", h.Endpoint(), err)}
}
