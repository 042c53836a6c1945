package operation

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"clusterctl/internal/node"
)

// answerTimeout allows for a snapshot of the largest database.
const answerTimeout = 10 * time.Minute

// Ask has the control plane do something once, and waits for its answer. The caller holds the lock.
func (s *Session) Ask(ctx context.Context, request node.Request) (answer node.Answer, err error) {
	if _, err := s.connected(ctx); err != nil {
		return answer, err
	}
	request.ID = rand.Text()
	// Any other request is from a run that was cut off, and nobody waits for it.
	if _, err := s.assign(ctx, func(a *node.Assignments) { a.Requests = []node.Request{request} }); err != nil {
		return answer, err
	}
	defer func() {
		_, cleared := s.assign(context.WithoutCancel(ctx), func(a *node.Assignments) { a.Requests = nil })
		err = errors.Join(err, cleared)
	}()
	waiting, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no control-plane machine answered the %s request within %s; see get etcd", request.Kind, answerTimeout))
	defer cancel()
	for {
		reports, err := s.reports(waiting)
		if err != nil {
			return answer, err
		}
		for _, r := range reports {
			if r.Etcd == nil {
				continue
			}
			if answer, given := r.Etcd.Answers[request.ID]; given && answer.Error != "" {
				return answer, errors.New(answer.Error)
			} else if given && request.Kind == node.TakeBackup {
				return answer, s.collect(ctx)
			} else if given {
				return answer, nil
			}
		}
		if err := sleep(waiting, 300*time.Millisecond); err != nil {
			return answer, err
		}
	}
}
