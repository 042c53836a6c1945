package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"clusterctl/internal/join"
	"clusterctl/internal/node"
	"clusterctl/pkg/pki"
)

const agentCredential = node.AgentPKI + "/client"

var workerCredentials = []string{agentCredential, node.KubeletPKI + "/client", node.KubeletPKI + "/server"}

// worker gets everything from the join service.
type worker struct {
	*agent
	// mu guards client, and lets one join run at a time.
	mu     sync.Mutex
	client *join.Client
	// epoch is that of the keys behind the last grant of this run, or -1.
	epoch int
}

func newWorker(a *agent) *worker { return &worker{agent: a, epoch: -1} }

// connect returns a client of a control-plane machine. It is kept until a call through it fails.
func (w *worker) connect(ctx context.Context) (*join.Client, error) {
	if w.client != nil {
		return w.client, nil
	}
	current, _ := w.orders.get()
	hosts := slices.Clone(current.ControlPlane)
	var err error
	// Every machine that it knew may have been replaced.
	if len(hosts) == 0 || rand.N(3) == 0 {
		var seeds []string
		if seeds, err = w.host.Seeds(ctx); len(seeds) > 0 {
			hosts = seeds
		}
	}
	if len(hosts) == 0 {
		return nil, errors.Join(errors.New("no control-plane machine is known"), err)
	}
	ca, err := os.ReadFile(node.AgentPKI + "/ca.crt")
	if err != nil {
		if ca, err = os.ReadFile(node.BootCAFile); err != nil {
			return nil, err
		}
	}
	var certificate *tls.Certificate
	if loaded, err := tls.LoadX509KeyPair(agentCredential+".crt", agentCredential+".key"); err == nil {
		certificate = &loaded
	}
	w.client = join.NewClient(net.JoinHostPort(hosts[rand.N(len(hosts))], strconv.Itoa(node.PortJoin)), ca, certificate)
	return w.client, nil
}

func ask[T any](ctx context.Context, w *worker, call func(*join.Client) (T, error)) (reply T, err error) {
	w.mu.Lock()
	client, err := w.connect(ctx)
	w.mu.Unlock()
	if err != nil {
		return reply, err
	}
	if reply, err = call(client); err != nil && ctx.Err() == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.client == client {
			w.client = nil
		}
	}
	return reply, err
}

func (w *worker) run(ctx context.Context) {
	var lastProblem string
	for failures := 0; ctx.Err() == nil; {
		err := w.sync(ctx)
		if err == nil {
			failures, lastProblem = 0, ""
			continue
		}
		if failures++; err.Error() != lastProblem {
			lastProblem = err.Error()
			w.log.Warn("stage join", "problem", err)
		}
		pause(ctx, min(time.Duration(failures)*50*time.Millisecond, 5*time.Second), nil)
	}
}

// sync waits for new orders, and breaks off when there is something new to report.
func (w *worker) sync(ctx context.Context) error {
	if certificate, err := readCertificate(agentCredential); err != nil || time.Now().After(certificate.NotAfter) {
		if err := w.join(ctx, true); err != nil {
			return err
		}
	}
	report, changed := w.report.get()
	known, _ := w.orders.get()
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		// The floor lets this report arrive, however fast the next ones come.
		pause(waiting, 250*time.Millisecond, nil)
		pause(waiting, time.Hour, changed)
		cancel()
	}()
	received, err := ask(waiting, w, func(c *join.Client) (join.Orders, error) { return c.Sync(waiting, report, known.Orders) })
	if err == nil {
		w.orders.set(orders{Orders: received})
	} else if waiting.Err() != nil {
		return nil
	}
	return err
}

// join proves who this machine is and stores its certificates. A renewal is the same, so it works past expiry too.
func (w *worker) join(ctx context.Context, keepKey bool) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	w.mu.Lock()
	defer w.mu.Unlock()
	client, err := w.connect(ctx)
	// Either this one has failed, or there is a new certificate to connect with.
	w.client = nil
	if err != nil {
		return err
	}
	key, err := keyFor(agentCredential, keepKey)
	if err != nil {
		return err
	}
	public, err := pki.EncodePublicKey(key.Public())
	if err != nil {
		return err
	}
	request, err := client.Prepare(ctx, w.host, w.boot.ClusterID, w.self.Name, public)
	if err != nil {
		return err
	}
	grant, err := client.Join(ctx, request)
	if err != nil {
		return err
	}
	err = errors.Join(
		writePrivate(node.AgentPKI+"/ca.crt", grant.CA), writePrivate(node.KubeletPKI+"/ca.crt", grant.CA),
		writeCredential(node.KubeletPKI+"/client", grant.KubeletClient, key), writeCredential(node.KubeletPKI+"/server", grant.KubeletServer, key),
		writeKubeconfig(node.KubeletPKI, "client", node.PortAPIForward), writeCredential(agentCredential, grant.Agent, key),
	)
	if err == nil {
		w.epoch = grant.KeysEpoch
	}
	return err
}

func (w *worker) renew(ctx context.Context, r *node.Revision) error {
	w.expireEarlyIfReplaced()
	issuedFor := fmt.Sprint(r.KeysEpoch, r.CertificateLifetime, w.self.Address)
	granted := func() int { w.mu.Lock(); defer w.mu.Unlock(); return w.epoch }
	// The join that let a new machine in has just issued them.
	outdated := w.memory.CredentialsFor != issuedFor && (w.memory.CredentialsFor != "" || granted() < r.KeysEpoch)
	if outdated || due(workerCredentials...) || lacksName(node.KubeletPKI+"/server", w.self.OtherNames) {
		err := w.join(ctx, !outdated)
		if err == nil && granted() < r.KeysEpoch {
			err = errors.New("the control plane has not read the new keys yet")
		}
		if err != nil {
			return w.tolerate(err, issuedFor)
		}
	}
	return w.noteCredentials(issuedFor)
}

func (w *worker) openRevision(ctx context.Context, hash string) (io.ReadCloser, error) {
	return ask(ctx, w, func(c *join.Client) (io.ReadCloser, error) { return c.Revision(ctx, hash) })
}

func (w *worker) openAgent(ctx context.Context, hash string) (io.ReadCloser, error) {
	return ask(ctx, w, func(c *join.Client) (io.ReadCloser, error) { return c.Agent(ctx, hash) })
}

func (w *worker) openSecret(ctx context.Context, revision, name string) (io.ReadCloser, error) {
	return ask(ctx, w, func(c *join.Client) (io.ReadCloser, error) { return c.Secret(ctx, revision, name) })
}

func (*worker) placePods(context.Context, *node.Revision) *node.Problem { return nil }
