package record

import "github.com/candor-batch/candor/internal/model"

// Admins is who may administer the whole cluster with a stored token.
type Admins struct {
	Tokens []model.Grantor // those that have not been revoked, in order
	Users  []string        // those who have one that has not expired either, in order
}
