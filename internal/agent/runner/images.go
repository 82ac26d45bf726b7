package runner

import (
	"context"
	"maps"
	"sync"

	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// jobImages is what an attempt knows of the digests that its job has settled on.
type jobImages struct {
	reporter Reporter
	// isOnlyTask says that no other task can propose a digest, so that there is no answer to wait for.
	isOnlyTask bool

	mu      sync.Mutex
	digests map[string]string
	changed chan struct{} // closed when digests has grown
}

func newJobImages(task agentproto.Assignment, reporter Reporter) *jobImages {
	j := &jobImages{reporter: reporter, isOnlyTask: task.TaskCount == 1, digests: map[string]string{}, changed: make(chan struct{})}
	maps.Copy(j.digests, task.Images)
	return j
}

// Pin passes on the server's answer to a proposal.
func (a *Attempt) Pin(images model.Images) { a.images.add(images) }

func (j *jobImages) add(more model.Images) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.Copy(j.digests, more)
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *jobImages) lookUp(name string) (digest string, changed <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.digests[name], j.changed
}

// Pinned implements container.JobImages.
func (j *jobImages) Pinned(name string) string {
	digest, _ := j.lookUp(name)
	return digest
}

// Propose implements container.JobImages.
func (j *jobImages) Propose(ctx context.Context, image model.ResolvedImage) (string, error) {
	j.reporter.Append(agentproto.Report{Image: &image})
	if j.isOnlyTask {
		j.add(model.Images{image.Name: image.Digest})
	}
	for {
		digest, changed := j.lookUp(image.Name)
		if digest != "" {
			return digest, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}
