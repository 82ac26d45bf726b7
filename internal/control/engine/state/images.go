package state

import (
	"maps"

	"github.com/candor-batch/candor/internal/control/explain"
	"github.com/candor-batch/candor/internal/model"
	"github.com/candor-batch/candor/internal/shared/agentproto"
)

// pinImage settles which digest a job runs under an image's name, unless that is settled.
func (m *Machine) pinImage(j *job, image model.ResolvedImage, machine string) {
	if _, settled := j.Images[image.Name]; settled {
		return
	}
	images := model.Images{image.Name: image.Digest}
	maps.Copy(images, j.Images)
	j.Images = images
	j.imagesChanged = true
	m.addEvent(j, model.EventOperationalInfo, explain.ImagePinned(image, machine))
}

// sendImages tells an attempt which images its job has settled on.
func (m *Machine) sendImages(a *attempt) {
	if len(a.job.Images) > 0 {
		orders := m.orders(a.node)
		orders.Pin = append(orders.Pin, agentproto.Pin{Attempt: a.ID(), Images: a.job.Images})
	}
}
