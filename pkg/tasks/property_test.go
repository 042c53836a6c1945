package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"clusterctl/pkg/tasks"
)

// sketch is a random graph. Task i is named i, and needs only earlier ones.
type sketch []struct {
	size        int
	image       string
	uses, after []int
}

func drawSketch(t *rapid.T) sketch {
	s := make(sketch, rapid.IntRange(1, 25).Draw(t, "tasks"))
	for i := range s {
		s[i].size, s[i].image = rapid.IntRange(0, 2).Draw(t, "size"), rapid.SampledFrom([]string{"old", "new"}).Draw(t, "image")
		if i > 0 {
			earlier := rapid.SliceOfNDistinct(rapid.IntRange(0, i-1), 0, min(i, 2), rapid.ID)
			s[i].uses, s[i].after = earlier.Draw(t, "uses"), earlier.Draw(t, "after")
		}
	}
	return s
}

// graph gives each task a kind of its own, deleted after all that could use it, and adds the tasks in a random order.
func (s sketch) graph(t *rapid.T, w *world) *tasks.Graph {
	kinds, erased := make([]*tasks.Kind[thing], 25), make([]tasks.AnyKind, 25)
	for i := range kinds {
		kinds[i] = w.kind(tasks.KindInfo{Name: strconv.Itoa(i), CreateFirst: true, DeleteAfter: []string{strconv.Itoa(i + 1)}})
		kinds[i].Hold, erased[i] = holdSize, kinds[i]
	}
	handle := func(i int) tasks.Handle { return tasks.Handle{Key: tasks.Key{Kind: strconv.Itoa(i), Name: "x"}} }
	order := make([]int, len(s))
	for i := range order {
		order[i] = i
	}
	g := tasks.NewGraph(erased...)
	for _, i := range rapid.Permutation(order).Draw(t, "order") {
		want := thing{Size: s[i].size, Image: s[i].image}
		for _, dep := range s[i].uses {
			want.Uses = append(want.Uses, handle(dep).ID())
		}
		var after []tasks.Handle
		for _, dep := range s[i].after {
			after = append(after, handle(dep))
		}
		tasks.Add(g, kinds[i], "x", want, after...)
	}
	return g
}

func TestTasksRunInOrderUnderTheCapAndAFailureSkipsOnlyItsDependents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, limit := drawSketch(t), rapid.IntRange(1, 6).Draw(t, "cap")
		failing := rapid.SliceOfN(rapid.IntRange(0, len(s)-1), 0, 3).Draw(t, "failing")
		delays := rapid.SliceOfN(rapid.IntRange(1, 50), len(s), len(s)).Draw(t, "delays")
		w := &world{}
		p := plan(t, s.graph(t, w))

		var mu sync.Mutex
		var violations []string
		var err error
		running, starts, succeeded := 0, make([]int, len(s)), make([]bool, len(s))
		w.before = func(_ context.Context, call string) error {
			i, _ := strconv.Atoi(strings.Fields(call)[1])
			mu.Lock()
			starts[i]++
			if running++; running > limit {
				violations = append(violations, fmt.Sprintf("%d run at once", running))
			}
			for _, dep := range slices.Concat(s[i].uses, s[i].after) {
				if !succeeded[dep] {
					violations = append(violations, fmt.Sprintf("%d started without %d", i, dep))
				}
			}
			mu.Unlock()
			time.Sleep(time.Duration(delays[i]) * time.Second)
			mu.Lock()
			defer mu.Unlock()
			running--
			if succeeded[i] = !slices.Contains(failing, i); !succeeded[i] {
				return errors.New("refused")
			}
			return nil
		}
		rapid.SyncTest(t, func(t *rapid.T) { err = tasks.ExecutorOf(limit).Apply(t.Context(), p) })
		same(t, violations, nil)

		var causes, left int
		wantStarts := make([]int, len(s))
		for i := range s {
			if slices.ContainsFunc(slices.Concat(s[i].uses, s[i].after), func(dep int) bool { return !succeeded[dep] }) {
				left++
				continue
			}
			if wantStarts[i] = 1; slices.Contains(failing, i) {
				causes++
			}
		}
		same(t, starts, wantStarts)
		gotCauses, gotLeft := tasks.Undone(err)
		same(t, err != nil, causes > 0)
		same(t, []int{gotCauses, gotLeft}, []int{causes, left})
	})
}

func TestAnyGraphBecomesAnyOtherThroughLostRepliesAndACrash(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{}
		converge(t, drawSketch(t).graph(t, w))
		s := drawSketch(t)
		g := s.graph(t, w)
		p := plan(t, g)

		lost, crash := rapid.SliceOfN(rapid.Int64Range(1, 40), 0, 10).Draw(t, "lost"), rapid.Int64Range(1, 60).Draw(t, "crash")
		var calls atomic.Int64
		w.after = func(context.Context, string) error {
			switch n := calls.Add(1); {
			case n >= crash:
				return errors.New("killed")
			case slices.Contains(lost, n):
				return tasks.Transient(errors.New("connection reset"))
			}
			return nil
		}
		err := executor.Apply(t.Context(), p)
		w.after = nil
		if calls.Load() < crash {
			must(t, err)
			same(t, titles(plan(t, g)), nil)
		}
		converge(t, g)
		same(t, len(w.things), len(s))
	})
}

func TestAPlanDoesNotDependOnTheOrderOfTasks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, w := drawSketch(t), &world{}
		same(t, plan(t, s.graph(t, w)).Changes, plan(t, s.graph(t, w)).Changes)
	})
}
