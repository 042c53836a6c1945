package apis

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"

	"clusterctl/internal/yamltree"
)

// maxResolvers is as many as the C library reads.
const maxResolvers = 3

const userPattern = `[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}`

func (v *validator) metal() {
	m := v.spec.Metal
	v.sshUser("spec.metal.ssh.user", m.SSH.User)
	v.between("spec.metal.ssh.port", m.SSH.Port, 1, 65535)
	if jump := m.SSH.JumpHost; jump != "" {
		parts := regexp.MustCompile(`^(?:` + userPattern + `@)?(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:.]+\])(?::([1-9][0-9]{0,4}))?$`).FindStringSubmatch(jump)
		if parts == nil {
			v.fail("spec.metal.ssh.jumpHost", "%q is not one host; write [USER@]HOST[:PORT], such as admin@gate.example.com:2222", jump)
		} else {
			port, _ := strconv.Atoi(parts[1])
			v.between("spec.metal.ssh.jumpHost", port, 1, 65535)
		}
	}
	v.dnsName("spec.metal.domain", m.Domain)
	if len(m.Resolvers) > maxResolvers {
		v.fail("spec.metal.resolvers", "hosts use only the first %d; list no more", maxResolvers)
	}
	for i, resolver := range m.Resolvers {
		path := yamltree.Item("spec.metal.resolvers", i)
		if v.required(path, resolver, "192.0.2.53") {
			v.hostAddress(path, resolver, false)
		}
	}
	v.between("spec.metal.apiPort", m.APIPort, 1, 65535)
	if m.APIPort != 0 && v.spec.API.PublicName == "" {
		v.fail("spec.metal.apiPort", "is the port of an outside balancer; name that in api.publicName, or remove the port")
	}
}

func (v *validator) metalHosts(path string, g *InstanceGroup, seen map[string]bool) {
	v.oneOf(path+".architecture", g.Architecture, "amd64", "arm64")
	for i, host := range g.Hosts {
		path := yamltree.Item(path+".hosts", i)
		if v.required(path+".name", host.Name, "node-1") {
			v.name(path+".name", host.Name)
			v.unique(path+".name", host.Name, seen)
		}
		if v.required(path+".address", host.Address, "192.0.2.10") {
			if address, err := netip.ParseAddr(host.Address); err != nil || address.Zone() != "" {
				v.dnsName(path+".address", host.Address)
			}
			v.unique(path+".address", fmt.Sprintf("%s:%d", host.Address, cmp.Or(host.SSHPort, v.spec.Metal.SSH.Port, 22)), seen)
		}
		v.between(path+".sshPort", host.SSHPort, 1, 65535)
		v.sshUser(path+".sshUser", host.SSHUser)
		v.hostAddress(path+".externalAddress", host.ExternalAddress, false)
		if host.NodeAddress != "" {
			v.hostAddress(path+".nodeAddress", host.NodeAddress, true)
			v.unique(path+".nodeAddress", host.NodeAddress, seen)
		}
	}
}

func (v *validator) sshUser(path, user string) {
	if user != "" && !regexp.MustCompile(`^`+userPattern+`$`).MatchString(user) {
		v.fail(path, "%q is not a user's name; use letters, digits and _.-", user)
	}
}

// hostAddress demands an address that another machine or a pod could use.
func (v *validator) hostAddress(path, text string, onlyIPv4 bool) {
	switch address, err := netip.ParseAddr(text); {
	case text == "":
	case err != nil || address.Zone() != "":
		v.fail(path, "%q is not an IP address; write one such as 192.0.2.10", text)
	case onlyIPv4 && !address.Is4():
		v.fail(path, "%s is IPv6, and Nodes talk over IPv4; give the host's IPv4 address", text)
	case !address.IsGlobalUnicast():
		v.fail(path, "%s cannot be reached from other machines; give an address that can", text)
	}
}
