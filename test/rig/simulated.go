package rig

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/candor-batch/candor/internal/agent/link"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// simulated is an agent that speaks the protocol and runs nothing. It has room for one task.
type simulated struct {
	name     string
	length   time.Duration
	assigned func()
	ends     map[model.AttemptID]time.Time // of the attempts that it holds
}

// SimulateAgent serves as a node until ctx ends. Its tasks succeed after about so long.
func SimulateAgent(ctx context.Context, url, token, name string, length time.Duration, assigned func()) {
	s := &simulated{name: name, length: length, assigned: assigned, ends: map[model.AttemptID]time.Time{}}
	server := Must(link.Parse(url, ""))[0]
	credential := ""
	for ctx.Err() == nil {
		if credential == "" {
			credential, _ = server.Join(ctx, token, agentproto.JoinRequest{Name: name, Protocol: agentproto.Version, AgentID: name})
		}
		if conn, err := server.Dial(ctx, credential); err == nil {
			s.converse(ctx, conn)
		}
		time.Sleep(time.Second + rand.N(time.Second))
	}
}

func (s *simulated) converse(ctx context.Context, conn *link.Conn) {
	defer conn.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	frames := make(chan agentproto.FromServer)
	go func() {
		defer end()
		for {
			frame, err := conn.Receive(ctx)
			if err != nil {
				return
			}
			select {
			case frames <- frame:
			case <-ctx.Done():
			}
		}
	}()
	next := agentproto.FromAgent{Hello: &agentproto.Hello{
		Protocol: agentproto.Version, Process: s.name, Attempts: slices.Collect(maps.Keys(s.ends)),
		Status: agentproto.Status{Probed: true, Info: model.NodeInfo{CPUMilli: 1000, MemoryMiB: 1000}},
	}}
	var ended []model.AttemptID
	wait := time.Hour
	for {
		if err := conn.Send(ctx, next, nil); err != nil {
			return
		}
		next = agentproto.FromAgent{Batch: next.Batch + 1}
		for due := time.After(wait); due != nil; {
			select {
			case <-ctx.Done():
				return
			case <-due:
				due = nil
			case frame := <-frames:
				if frame.Welcome != nil {
					wait = time.Duration(frame.Welcome.Heartbeat)
					due = nil
				}
				if frame.Ack == next.Batch-1 {
					maps.DeleteFunc(s.ends, func(id model.AttemptID, _ time.Time) bool { return slices.Contains(ended, id) })
				}
				for _, a := range frame.Assign {
					s.assigned()
					s.ends[a.Attempt] = time.Now().Add(rand.N(2*s.length - wait))
					due = nil
					next.Reports = append(next.Reports, agentproto.Report{Attempt: a.Attempt, Seq: 1, Time: time.Now(), Started: true})
				}
			}
		}
		ended = nil
		for id, at := range s.ends {
			if time.Now().After(at) {
				ended = append(ended, id)
				next.Reports = append(next.Reports, agentproto.Report{Attempt: id, Seq: 2, Time: time.Now(), Ended: &model.Outcome{}})
			}
		}
	}
}
