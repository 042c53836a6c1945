package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/status"

	"clusterctl/internal/node"
)

// steering is the memory of the loop that brings the member to its place in the cluster.
type steering struct {
	volume *volume
	// settled says that all members were healthy at the last step, and unsettledSince when that last ceased.
	settled        bool
	unsettledSince time.Time
	// When the provider and the store were last asked, and the volume last measured.
	addressesRead, permitRead, volumeMeasured time.Time
	// roomMade is when a restored database was last made smaller.
	roomMade time.Time
	// joinAfter gives other members a turn once this one has been dropped as a learner.
	joinAfter time.Time
}

// steer takes one step, publishes what it saw, and returns how long to pause.
func (m *Member) steer(ctx context.Context) time.Duration {
	o, s := m.currentOrders(), &m.steering
	if o.manifest == "" {
		return time.Second
	}
	hurry := !s.settled && time.Since(s.unsettledSince) < 2*time.Minute
	addressPeriod, pause := 30*time.Second, 2*time.Second
	if hurry {
		addressPeriod = time.Second
	} else if !s.settled {
		addressPeriod = 5 * time.Second
	}
	if due(&s.addressesRead, addressPeriod) {
		if err := m.peers.refresh(ctx); err != nil && ctx.Err() == nil {
			m.Log.Warn("finding the other etcd members", "error", err)
		}
	}
	v := m.look(ctx)
	problem := m.advance(ctx, o, v)
	if ctx.Err() != nil {
		return 0
	}
	settled := m.publish(o, v, problem)
	if !settled && (s.settled || s.unsettledSince.IsZero()) {
		s.unsettledSince, hurry = time.Now(), true
	}
	// A volume is asked for at the provider's pace.
	if s.settled = settled; hurry && s.volume != nil {
		return 200 * time.Millisecond
	}
	return pause
}

// publish sets the status, and reports whether every member that should exist is healthy.
func (m *Member) publish(o orders, v view, problem error) (settled bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, before := &m.status, m.status
	v.describe(m.name, now)
	now.HasData, now.Generation, now.Problem = m.record.votes(), 0, ""
	if m.record != nil {
		now.Generation = m.record.Generation
	}
	now.Healthy = m.serving && problem == nil && v[m.name].healthy
	now.Leader = now.Healthy && v[m.name].leads()
	if problem != nil {
		now.Problem = problem.Error()
	}
	if now.Problem != before.Problem || now.Leader != before.Leader {
		m.Log.Info("etcd member", "healthy", now.Healthy, "leader", now.Leader, "problem", now.Problem)
		signal(m.wakeDuty)
	}
	return now.Healthy && !slices.ContainsFunc(o.target.Members, func(name string) bool { return !v[name].healthy })
}

// advance does what the member needs next. Its error says why the member is not yet healthy.
func (m *Member) advance(ctx context.Context, o orders, v view) error {
	quorum, found := v.quorum(m.Boot.ClusterID, o.assignments.EtcdGeneration)
	if err := m.mount(ctx, found); err != nil {
		return fmt.Errorf("the etcd volume: %w", err)
	}
	r, err := m.readRecord(m.dataDir())
	if err != nil {
		return err
	}
	if r == nil {
		m.rescue(ctx, v)
	}
	generation := max(o.assignments.EtcdGeneration, quorum.identity.Generation)
	usable := r != nil && r.Generation >= generation
	if usable && found && r.ID != 0 && findMember(quorum.members, m.name).GetID() != r.ID {
		// The quorum was asked after this member joined, so it has been removed since.
		if usable = false; r.Phase == learning && m.steering.joinAfter.IsZero() {
			m.steering.joinAfter = time.Now().Add(m.learnerTimeout / 5)
		}
	}
	m.locked(func() { m.record, m.serving = r, usable && r.votes() })
	if !usable {
		return m.findData(ctx, o, v, r, generation)
	}
	if err := m.grow(ctx, o); err != nil {
		return fmt.Errorf("growing the etcd volume: %w", err)
	}
	if err := m.start(o, r); err != nil {
		return err
	}
	self := v[m.name]
	switch {
	case self.status == nil && r.votes() && !found:
		return fmt.Errorf("etcd does not answer, and no quorum is in sight: %s", self.failure)
	case self.status == nil:
		return fmt.Errorf("waiting for etcd to answer: %s", self.failure)
	case r.Phase == learning:
		return m.promote(ctx, r, quorum, found)
	case !self.healthy:
		return fmt.Errorf("it is not part of a quorum: %s", self.failure)
	case r.Phase == seeding:
		m.makeRoom(ctx, o, v)
		return m.open(ctx, r, self)
	}
	return nil
}

// findData is for a member whose data is missing, superseded or no longer wanted. It seeds a cluster or joins one.
func (m *Member) findData(ctx context.Context, o orders, v view, old *record, generation int64) error {
	if err := m.stop(ctx); err != nil {
		return err
	}
	if !o.directed {
		return errors.New("waiting for the assignments in the state store")
	}
	quorum, found := v.quorum(m.Boot.ClusterID, generation)
	if found {
		return m.join(ctx, o, old, quorum)
	}
	if generation == 0 && due(&m.steering.permitRead, 2*time.Second) {
		if err := m.stageFirst(ctx, o, v); err != nil {
			m.steering.permitRead = time.Time{}
			return err
		}
	}
	staged, err := m.readRecord(m.stagedDir())
	switch {
	case err != nil:
		return err
	case staged != nil && staged.Generation == generation:
		return m.adoptStaged(ctx, o, old, staged)
	case old != nil:
		return errors.New("a restore has superseded its data; it waits for the restored member")
	}
	return errors.New("it has no data and waits for a quorum to join; it never starts empty")
}

// join adds the member as a learner, in place of any earlier self.
func (m *Member) join(ctx context.Context, o orders, old *record, quorum sighting) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	removed, err := quorum.get(ctx, removedPrefix+m.name)
	switch {
	case err != nil:
		return err
	case removed != "" || !slices.Contains(o.target.Members, m.name):
		return errors.New("it has been removed from the cluster")
	case time.Now().Before(m.steering.joinAfter):
		return errors.New("it did not start in time as a learner, and will try again")
	}
	for _, member := range quorum.members {
		if member.IsLearner && nameOf(member) != m.name {
			return fmt.Errorf("waiting for %s, since members join one at a time", nameOf(member))
		}
	}
	if earlier := findMember(quorum.members, m.name); earlier != nil {
		// Two machines of one name would otherwise remove each other in turn.
		if old != nil && old.ID != earlier.ID && !earlier.IsLearner {
			return fmt.Errorf("another machine has taken its place since this data was written; if that one is gone, move %s away", m.dataDir())
		}
		if earlier.ID == quorum.id() {
			return errors.New("waiting for the other members to elect a leader")
		}
		m.Log.Warn("this member has lost its data; removing it so that it can join again", "id", earlier.ID)
		if _, err := quorum.MemberRemove(ctx, &pb.MemberRemoveRequest{ID: earlier.ID}); err != nil {
			return fmt.Errorf("removing its earlier self: %s", status.Convert(err).Message())
		}
	}
	added, err := quorum.MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{node.EtcdPeerURL(m.name)}, IsLearner: true})
	if err != nil {
		return fmt.Errorf("waiting to be added as a learner: %s", status.Convert(err).Message())
	}
	var peers []string
	for _, member := range added.Members {
		peers = append(peers, nameOf(member)+"="+member.PeerURLs[0])
	}
	r := m.newRecord(quorum.identity.Generation, learning, strings.Join(peers, ","))
	r.ID, m.steering.joinAfter = added.Member.ID, time.Time{}
	if err := m.setAside(old); err != nil {
		return err
	}
	if err := r.write(m.dataDir()); err != nil {
		return err
	}
	return m.begin(o, r, "joining as a learner")
}

// begin starts etcd on new data, and returns the reason why it is not healthy yet.
func (m *Member) begin(o orders, r *record, reason string) error {
	m.steering.unsettledSince = time.Now()
	m.locked(func() { m.record = r })
	if err := m.start(o, r); err != nil {
		return err
	}
	return errors.New(reason)
}

// promote gives a learner its vote. etcd refuses until it has caught up.
func (m *Member) promote(ctx context.Context, r *record, quorum sighting, found bool) error {
	if !found {
		return errors.New("it is a learner, and waits for a quorum")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if findMember(quorum.members, m.name).GetIsLearner() {
		if _, err := quorum.MemberPromote(ctx, &pb.MemberPromoteRequest{ID: r.ID}); err != nil {
			return fmt.Errorf("catching up as a learner: %s", status.Convert(err).Message())
		}
	}
	return m.nowVotes(*r)
}

func (m *Member) nowVotes(r record) error {
	r.Phase = voting
	if err := r.write(m.dataDir()); err != nil {
		return err
	}
	m.locked(func() { m.record, m.serving = &r, true })
	return errors.New("it has just begun to vote")
}
