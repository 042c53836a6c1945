//go:build !linux

package agent

import (
	"errors"
	"net/netip"
)

func hangUp(func(netip.AddrPort) bool) error { return errors.New("the agent needs Linux") }
