package agent

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"time"

	"clusterctl/internal/files"
	"clusterctl/internal/node"
	"clusterctl/pkg/apis"
	"clusterctl/pkg/pki"
)

// reloadTime is how long Kubernetes' clients may take to notice a renewed certificate.
const reloadTime = 10 * time.Minute

func readCertificate(credential string) (*x509.Certificate, error) {
	text, err := os.ReadFile(credential + ".crt")
	if err != nil {
		return nil, err
	}
	return pki.ParseCertificate(string(text))
}

// due reports whether one of the credentials is missing or past half its life.
func due(credentials ...string) bool {
	for _, credential := range credentials {
		if certificate, err := readCertificate(credential); err != nil || pki.PastHalfLife(certificate, time.Now()) {
			return true
		}
	}
	return false
}

// lacksName reports whether a certificate was issued before the machine had one of its names.
func lacksName(credential string, names []string) bool {
	certificate, err := readCertificate(credential)
	return err != nil || slices.ContainsFunc(names, func(name string) bool { return certificate.VerifyHostname(name) != nil })
}

// keyFor keeps a credential's key through a plain renewal, so that a reader never finds a certificate and a key that do not match.
func keyFor(credential string, keep bool) (crypto.Signer, error) {
	if text, err := os.ReadFile(credential + ".key"); err == nil && keep {
		if key, err := pki.ParsePrivateKey(string(text)); err == nil {
			return key, nil
		}
	}
	return pki.NewPrivateKey()
}

func writeCredential(credential, certificate string, key crypto.Signer) error {
	text, err := pki.EncodePrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(writePrivate(credential+".key", text), writePrivate(credential+".crt", certificate))
}

func writePrivate(path, content string) error {
	_, err := files.Ensure(path, []byte(content), 0o600)
	return err
}

// writeKubeconfig writes dir/kubeconfig for one of dir's credentials.
func writeKubeconfig(dir, credential string, port int) error {
	return writePrivate(dir+"/kubeconfig", fmt.Sprintf(`apiVersion: v1
kind: Config
clusters:
- name: local
  cluster: {server: "https://%[3]s", certificate-authority: %[1]s/ca.crt}
users:
- name: local
  user: {client-certificate: %[1]s/%[2]s.crt, client-key: %[1]s/%[2]s.key}
contexts:
- name: local
  context: {cluster: local, user: local}
current-context: local
`, dir, credential, loopback(port)))
}

// noteCredentials records what the certificates are now, and has them put to use at once if those they replace were about to expire.
func (a *agent) noteCredentials(issuedFor string) error {
	certificate, err := readCertificate(node.KubeletPKI + "/client")
	if err != nil {
		return err
	}
	m := &a.memory
	if !m.CertificatesExpire.IsZero() && !m.CertificatesExpire.Equal(certificate.NotAfter) && time.Until(m.CertificatesExpire) < reloadTime {
		// What has run on an expired certificate may have given up, so reconnecting is not enough for it.
		if err := hangUp(a.showsCertificateTo); err != nil || time.Now().After(m.CertificatesExpire) {
			a.log.Warn("restarting kubelet and the controllers for their new certificates", "expiry", m.CertificatesExpire, "error", err)
			m.LateRenewals++
		}
	}
	m.CredentialsFor, m.CertificatesExpire = issuedFor, certificate.NotAfter
	return nil
}

// showsCertificateTo picks the connections whose client certificate is checked anew with each request: those to the API
// through loopback, and an API server's to kubelets. A client reads its renewed certificate when it connects again.
func (a *agent) showsCertificateTo(remote netip.AddrPort) bool {
	switch remote.Port() {
	case node.PortAPIServer, node.PortAPIForward:
		return remote.Addr().IsLoopback()
	case node.PortKubelet:
		return a.boot.Role == apis.RoleControlPlane
	}
	return false
}

// tolerate hides a failed renewal while the certificates in place are the right ones and still valid.
func (a *agent) tolerate(err error, issuedFor string) error {
	certificate, unreadable := readCertificate(node.KubeletPKI + "/client")
	if err == nil || a.memory.CredentialsFor != issuedFor || unreadable != nil || time.Now().After(certificate.NotAfter) {
		return err
	}
	a.log.Debug("renewing certificates", "problem", err)
	return nil
}

// expireEarlyIfReplaced makes memory follow certificates that were changed behind the agent's back, such as by restoring an old disk.
func (a *agent) expireEarlyIfReplaced() {
	if certificate, err := readCertificate(node.KubeletPKI + "/client"); err == nil && certificate.NotAfter.Before(a.memory.CertificatesExpire) {
		a.memory.CertificatesExpire = certificate.NotAfter
	}
}
