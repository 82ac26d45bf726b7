package record

import "github.com/candor-batch/candor/internal/model"

// Admins is who may administer the whole cluster with a stored token, and whom they have let run jobs as a Unix user.
type Admins struct {
	Tokens []model.Grantor // those that have not been revoked, in order
	Users  []string        // those who have one that has not expired either, in order

	UnixTokens   []model.Grantor // those that have a Unix user and have not been revoked, in order
	UnixUsers    []string        // of those that have not expired either
	AllUnixUsers []string        // of all UnixTokens, in order and each once
}
