package tasks

import "errors"

// ExecutorOf returns an Executor that makes at most limit changes at once.
func ExecutorOf(limit int) Executor { return Executor{concurrency: limit} }

// Undone counts the failures and the changes not started, if err is that of a run that left work undone.
func Undone(err error) (causes, left int) {
	var run *incomplete
	if !errors.As(err, &run) {
		return 0, 0
	}
	return len(run.causes), len(run.left)
}
